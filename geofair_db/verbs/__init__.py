"""The verbs. Each is a function in the module of its name, a method of `Database`, and a command."""

VERBS = (
    *("load_countries", "load_candidates", "load_ratings", "load_log"),
    *("load_groups", "load_targets", "load_segments", "load_catalogue"),
    *("measure", "rerank", "frontier", "compare", "report", "split", "recommend"),
    *("export", "prices", "sql", "gate", "runs", "drop", "prune", "publish"),
)
