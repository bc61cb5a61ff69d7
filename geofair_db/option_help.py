"""What each option means. `--help`, Python's `help` and the reference all take their words from here.

A verb's signature gives the rest: the option's type, choices and default. The key `verb.name` goes before
`name`. Words that an option takes stand in double quotes, and other options in backticks.
"""

import re

SWITCHES = {
    "all_candidates": "take every candidate, not only the top k",
    "allow_empty_segments": "go on although a segment that is named has no user",
    "allow_formulas": "write CSV although a spreadsheet could run an id as a formula",
    "allow_mismatch": "go on although the ids seem not to match those of other tables",
    "allow_seen": "score the run against the test ratings even if it holds training items",
    "allow_unlabelled": "go on although under half of the top-k slots have a label",
    "sql.allow_unlabelled": "with `disparity`: give figures although under half of the slots have a label",
    "gate.allow_unlabelled": "the same as a `max_unlabelled` of 1",
    "allow_unrecognised": "go on although unknown names leave over 1% of the items unlabelled",
    "append": "add the rows to the log, or start it",
    "certify": "bound how far the loss can be from the least possible",
    "disparity": "give the query that measures lists instead",
    "drop_targets": "delete targets of your own that no longer fit the groups",
    "dry_run": "say what would happen, and write nothing",
    "header": "whether the first row names the columns",
    "margins": "add half the width of each share's 95% interval",
    "one_run": "load all rows as one run, whatever column of algorithms there is",
    "per_segment": "take each segment of users on its own",
    "compare.per_segment": "take the largest gap of any segment, and give each segment's accuracy",
    "gate.per_segment": "check each segment on its own (default: as the run was made)",
    "export.prices": "write the prices of a re-ranked run, as the table that `sql` and dbt can read",
    "progress": "show progress on a terminal",
    "replace": "overwrite what is there",
    "strict": "fail, and write nothing, if a target is out of reach or missed, or a debt will remain",
}

# These name a column of the source.
COLUMNS = {
    "algorithm": "algorithm names, each of which becomes a run",
    "clicked": "clicks",
    "country": "countries",
    "group": "group names",
    "item": "item ids",
    "max_share": "caps",
    "min_share": "floors",
    "part_column": '"train" and "test"',
    "rank": "ranks",
    "rating": "ratings",
    "request": "request ids",
    "score": "scores",
    "segment": "segments",
    "share": "exact shares",
    "load_log.surface": "surfaces",
    "timestamp": "times",
    "user": "user ids",
}

_SEPARATORS = '"comma", "semicolon", "tab", "pipe", "space"'
_ITEM_SEPARATOR = f'what parts the items in a cell: {_SEPARATORS}, other characters, or "none"'
_DATE_FORMAT = "how times are written, such as %d/%m/%Y"
VALUES = {
    # Sources.
    "source": "a file, a folder or pattern of files, or a postgresql:// URL. In Python, a frame too",
    "table": "read this table or view, of the database or at the URL",
    "query": "read the result of this SELECT, on a file as the table source, or at the URL",
    "separator": f"{_SEPARATORS}, or the characters themselves",
    "quote": '"double" if quotes enclose cells, "none" if they are plain characters',
    "skip": "pass over so many lines at the start",
    "encoding": "the text's encoding, if not UTF-8, UTF-16 or cp1252",
    "decimal": 'the decimal mark: "." or ","',
    "sheet": "the sheet of a workbook: a name, or a position from 1",
    "load_candidates.item_separator": _ITEM_SEPARATOR,
    "load_log.item_separator": _ITEM_SEPARATOR,
    "load_ratings.item_separator": _ITEM_SEPARATOR,
    "load_log.date_format": _DATE_FORMAT,
    "load_ratings.date_format": _DATE_FORMAT,
    # Labels and ratings.
    "aliases": "more names of countries: a table of name and country. In Python, a dict too",
    "coproductions": 'how an item with several countries counts: "split" among them, or for the "first"',
    "load_groups.coproductions": 'an item in several groups is "split", counts for the "first", or counts '
    '"whole" for each (default: as for the countries)',
    "label_separator": "what parts the labels in a cell (default: |)",
    "load_groups.scheme": "the name of the new scheme",
    "load_targets.scheme": "the scheme whose groups the targets name (default: the column scheme)",
    "load_targets.basis": "the name of these targets",
    "part": 'load one side, "train" or "test", of a split of your own',
    "implicit_value": "the rating that carries no opinion",
    "min_relevant_rating": "a lower test rating is not relevant",
    # Runs and logs.
    "run": "the name of a run",
    "load_candidates.run": "the name of the new run, or the prefix of several",
    "k": "how many items each user sees",
    "order": 'what puts each list in order: "rank", "score" or "rows" (default: the rank, else the score)',
    "min_score": "leave out the candidates with a lower score. With 0, a repair may promote a score of 0",
    "rank_weights": 'the exposure of each rank: "log", geometric:P, or k numbers with commas',
    "traffic": "how much each user counts: a table of user_id and weight",
    "user_ids": "for arrays, the id of each row's user (default: 0, 1, 2 and so on)",
    "load_log.run": "the name of the log",
    "load_log.k": "leave out deeper ranks (default: all count)",
    "overlap": 'for rows that the log already holds: "merge" counts them once, "keep" counts them again, '
    'and "replace" puts the source in the place of its days',
    "day": 'with an `overlap` of "replace": a day that may lose over a tenth of its impressions',
    "count": 'the column that says how many impressions a row stands for, or "none"',
    "first_rank": "how the source numbers the top position",
    "since": "of a log: the first day that counts, in UTC",
    "until": "of a log: the first day that no longer counts",
    "surface": "of a log: count only this surface",
    "measure.by": 'cut a log by "day", "week" or "month", by "surface", or both',
    "measure.run": "the name of a run (default: all)",
    # Training.
    "test_share": "the share of each user's ratings to hold out",
    "split.by": 'hold out ratings at "random", or the latest by "time"',
    "seed": "the same seed gives the same result",
    "model": '"mostpop", "random", "userknn", "itemknn", "bpr", "biasedmf" or "svdpp"',
    "recommend.run": "the name of the new run (default: the model's)",
    "depth": "how many candidates to keep for each user",
    "neighbours": "how many similar users or items to keep for each",
    "shrinkage": "discount similarities that rest on few ratings; 0 is the cosine",
    "popularity_weight": "how much an item's popularity adds to its score",
    "factors": "the number of latent factors",
    "epochs": "passes over the training ratings",
    "learning_rate": "the step size",
    "item_bias_rate": "the step size of item biases",
    "regularisation": "the penalty on large factors",
    "initial_spread": "the standard deviation of the first factors",
    # Policies.
    "scheme": 'the groups: "majority", "continent", "country" or a scheme of your own',
    "basis": 'the targets: shares of "items" or "ratings", or the name of your own',
    "into": "the name of the new run",
    "rerank.k": "the length of the new lists (default: the run's)",
    "frontier.k": "the length of the new lists (default: the run's)",
    "passes": 'repair "visibility" alone and keep the model\'s order, or make "both" passes (default)',
    "tolerance": "stop once every share is this near to its target",
    "protect_top": "leave so many of the first ranks as they are",
    "max_changes": "bring at most so many new items into any list",
    "loss": 'give up the least "score" (default), the least "relative" to each user\'s best, or for '
    'probabilities the least "log-odds"',
    "rerank.order": 'where scores rise with rank, trust the "rank" or the "score"',
    "frontier.order": 'where scores rise with rank, trust the "rank" or the "score"',
    "sql.order": 'with `disparity`: "score" lets item ids choose among candidates whose scores tie',
    "prices_from": "apply the prices and the options of this re-ranked run, without fitting",
    "make_up": "shift the limits to repay this log's shortfall",
    "remaining": "with `make_up`: the impressions still to come",
    "max_shift": "with `make_up`: the furthest that a limit moves, as a share; 1 lifts this (default: 0.1)",
    "steps": "how many steps from the plain lists to the full repair",
    "examples": "add so many made-up inputs with their right lists, to test a port against",
    # Results.
    "base": "the run that the others are set against",
    "runs": "the other runs",
    "compare.k": "a length of list (default: the shortest that the runs have)",
    "report.run": "the run or log to judge (default: a recent repair)",
    "report.tolerance": "the gap to allow (default: the run's, or 0)",
    "out": "the HTML page to write",
    "report.steps": "steps of the frontier, or 0 for none",
    "title": "the heading of the page",
    "note": "a line to show under the heading, such as where the data come from",
    "titles": "a file of item_id and title, with which the page names the items that gained and lost most",
    "export.file": "a .parquet or .csv file, or a postgresql:// URL",
    "export.table": "the table to write in PostgreSQL",
    # The gate, and looking after the file.
    "gate.tolerance": "the largest gap that passes",
    "gate.segment": "check only this segment",
    "only": 'check only "visibility" or "exposure" (default: both)',
    "max_ndcg_drop": "also fail if NDCG is further than this below that of the plain lists",
    "max_user_loss": "also fail if any user lost over this share of their list's score",
    "min_users": "also fail with fewer users than this",
    "max_missing_days": "the largest share of a log's days that may have no impressions",
    "max_unlabelled": "the largest share of slots without a label that can be checked (default: 0.1)",
    "older_than": "delete the runs that were made over so many days ago",
    "keep": "spare so many of the newest runs",
    "match": "look only at runs with such a name, as in bpr_*",
    "publish.file": "where to put the copy",
    "schema": "the schema of our tables",
    # Other engines.
    "dialect": 'the engine: "duckdb", "postgres" or "spark"',
    "sql.candidates": "the table of user_id, item_id and score",
    "sql.countries": "the table of item_id and country (alpha-2), one row per pair",
    "sql.segments": "the table of user_id and segment",
    "sql.groups": "the table of item_id and group_name, for a scheme that groups items",
    "sql.catalogue": "the table of the item_id of each item on offer",
    "sql.prices": "the table of prices that `export` fills, to read in place of constants",
    "fallback": 'for a segment without prices, use this one\'s, or "plain" for the unrepaired lists',
    "sql.lists": "with `disparity`: the table of user_id, item_id and rank, in place of `candidates`",
    "sql.ratings": "with `disparity`: the table of user_id and item_id of the training ratings",
    "sql.traffic": "with `disparity`: the table of user_id and weight",
}

# The arguments of the one call that no verb has, or that differ from a verb's.
IN_ONE_CALL = {
    "candidates": "a frame of user_id, item_id and score or rank, (item_ids, scores), or a matrix of scores",
    "lists": "a frame of user_id, item_id and rank or score, a matrix of item ids, or candidates",
    "countries": "a table or mapping of item_id and country, or a Database with your labels and targets",
    "groups": 'a table or mapping of item_id and group_name, which becomes the scheme "groups"',
    "targets": "what `load_targets` reads, or a mapping from a group to its exact share",
    "test": "the held-out ratings: a table, a sparse matrix, or (matrix, user_ids, item_ids)",
    "ratings": 'the training ratings, in the same forms as `test`, for the basis "ratings"',
    "segments": "a table or mapping of user_id and segment",
    "k": "how many items each user sees (default: 10)",
    "per_segment": "take each segment of users on its own (default: if `segments` are given)",
    "rank_weights": 'the exposure of each rank: "log" (default), "geometric:P", or k numbers',
    "steps": "how many steps from the plain lists to the full repair (default: 10)",
}
TABLE_OPTIONS = (
    "the loaders' options, which say how to read the tables. "
    'To set one for a single table, write separator={"countries": ";"}. They are'
)

MEANINGS = SWITCHES | VALUES
MEANINGS |= {name: f"the column of {holds}: a name, or a position from 1" for name, holds in COLUMNS.items()}
_SPELLED = re.compile(
    r'"[^"]*"|\bload-[a-z]+|(?<![\w-])--(no-)?([a-z][a-z-]*)( "[^"]*"| [^\s,;]*[^\s,;.:)])?'
)


def meaning(verb: str, name: str) -> str | None:
    """Return what an option of a verb means."""
    return MEANINGS.get(f"{verb}.{name}") or MEANINGS.get(name)


def meaning_in_one_call(name: str) -> str:
    """Return what an argument of `geofair_db.repair` and its kin means."""
    return IN_ONE_CALL.get(name) or MEANINGS[name]


def flag(name: str) -> str:
    """Return a keyword as the command spells it."""
    return "--" + name.replace("_", "-")


def in_python(message: str) -> str:
    """Spell the options and verbs in a message as Python does. What stands in quotes stays as it is.

    >>> print(in_python('Pass --replace, --order rows or --k 5 to load-log, not "--k", or --basis with it.'))
    Pass replace=True, order="rows" or k=5 to load_log, not "--k", or basis= with it.
    """

    def respelled(found: re.Match[str]) -> str:
        is_negated = bool(found[1])
        name = (found[2] or "").replace("-", "_")
        after = found[3] or ""
        keys = [key for key in MEANINGS if key.rpartition(".")[2] == name]
        if not keys:  # A verb, a quotation, or a flag that is not ours.
            return found[0].replace("-", "_") if found[0].startswith("load-") else found[0]
        if keys[0] in SWITCHES:
            return f"{name}={not is_negated}{in_python(after)}"
        # The next word may be the option's value, or just the rest of the sentence.
        word = after.strip()
        is_literal = re.fullmatch(r'"[^"]*"|-?[\d.]+(e[-+]?\d+)?', word)
        if is_literal:
            return f"{name}={word}"
        is_choice = any(f'"{word}"' in MEANINGS[key] for key in keys)
        if is_choice or re.search(r"[\d%]", word):
            return f'{name}="{word}"'
        return f"{name}={in_python(after)}"

    return _SPELLED.sub(respelled, message)
