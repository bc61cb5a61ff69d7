"""What each option means. `--help`, Python's `help` and the reference all take their words from here.

A verb's signature gives the rest: the option's type, choices and default. The key `verb.name` goes before
`name`. Words that an option takes stand in double quotes, and other options in backticks.
"""

import re

SWITCHES = {
    "all_candidates": "take every candidate, not only the top k",
    "allow_empty_segments": "accept the name of a segment that has no users",
    "allow_formulas": "write the CSV file even if a spreadsheet could run an id as a formula",
    "allow_mismatch": "continue even if the ids do not seem to match those of the other tables",
    "allow_seen": "score the run against the test ratings even if it holds training items",
    "allow_unlabelled": "continue even if fewer than half of the top-k slots have a label",
    "sql.allow_unlabelled": (
        "with `disparity`, give figures even if fewer than half of the slots have a label"
    ),
    "gate.allow_unlabelled": "check the run however many slots lack a label, as `max_unlabelled` 1 does",
    "allow_unrecognised": "continue even if unrecognised names leave over 1% of the items without a country",
    "append": "add the rows to the log, and create the log if it does not exist",
    "certify": "also compute a proven lower bound on the loss, to show how close this repair is to the best",
    "disparity": "print a query that measures lists, instead of one that re-ranks them",
    "drop_targets": "delete your own targets if they no longer fit the groups after this load",
    "dry_run": "show what would happen, and write nothing",
    "header": "whether the first row names the columns",
    "margins": "add each share's margin of error, which is half the width of its 95% interval",
    "one_run": "load all rows as one run, even if a column names several algorithms",
    "per_segment": "apply the targets to each segment of users separately",
    "compare.per_segment": "show the largest gap of any segment, and the accuracy in each segment",
    "gate.per_segment": "check each segment separately (default: if the run or its targets are per segment)",
    "export.item_prices": "write each item's prices, as the table that the short query of `sql` reads",
    "export.prices": "write the prices of a re-ranked run, as the table that `sql` and dbt can read",
    "progress": "show progress on a terminal",
    "replace": "overwrite the existing data, run or file",
    "strict": (
        "fail and write nothing if a target is missed or out of reach, or if a log's shortfall will not "
        "be fully repaid"
    ),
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
_ITEM_SEPARATOR = f'what separates the items in a cell: {_SEPARATORS}, other characters, or "none"'
_DATE_FORMAT = "how times are written, such as %d/%m/%Y"
VALUES = {
    # Sources.
    "source": "a file, a folder or pattern of files, or a postgresql:// URL. In Python, a frame too",
    "table": "read this table or view, from the database or from the PostgreSQL URL",
    "query": (
        'load the result of this SELECT. It can read a file as the table "source", or run at a PostgreSQL URL'
    ),
    "separator": f"what separates the columns: {_SEPARATORS}, or the characters themselves",
    "quote": '"double" if double quotes enclose cells, or "none" if they are ordinary characters',
    "skip": "the number of lines to skip at the start of the file",
    "encoding": "the file's encoding, if it is not UTF-8, UTF-16 or cp1252",
    "decimal": 'the decimal mark: "." or ","',
    "sheet": "the sheet of a workbook: a name, or a position from 1",
    "load_candidates.item_separator": _ITEM_SEPARATOR,
    "load_log.item_separator": _ITEM_SEPARATOR,
    "load_ratings.item_separator": _ITEM_SEPARATOR,
    "load_log.date_format": _DATE_FORMAT,
    "load_ratings.date_format": _DATE_FORMAT,
    # Labels and ratings.
    "aliases": (
        "a table that explains other names for countries, with the columns name and country. In Python, a"
        " dict too"
    ),
    "coproductions": (
        'how to count an item with several countries: "split" it among them, or give it to the "first". '
        "To count it whole, load groups of countries with load-groups"
    ),
    "load_groups.coproductions": (
        'how to count an item in several groups: "split" it among them, give it to the "first", or count '
        'it "whole" in each (default: the rule that the countries were loaded with)'
    ),
    "label_separator": "the character between the labels in a cell (default: |)",
    "load_groups.scheme": "the name of the new scheme",
    "load_targets.scheme": (
        "the scheme that the targets' groups belong to (default: read it from the column scheme)"
    ),
    "load_targets.basis": "the name to store these targets under",
    "part": 'load the source as the "train" or the "test" side of your own split',
    "implicit_value": "the rating value that marks an interaction with no opinion, such as 0",
    "min_relevant_rating": "the lowest test rating that counts as relevant for accuracy",
    # Runs and logs.
    "run": "the name of a run",
    "load_candidates.run": (
        "the name of the new run. If the source has several algorithms, this is their prefix"
    ),
    "k": "how many items each user sees",
    "order": (
        'order each list by "rank", by "score", or as the source\'s "rows" (default: by rank if there are '
        "ranks, otherwise by score)"
    ),
    "min_score": (
        "leave out candidates that score below this. Setting it to 0 also lets a repair promote "
        "candidates that score exactly 0"
    ),
    "rank_weights": 'the exposure of each rank: "log", geometric:P, or k numbers separated by commas',
    "traffic": "a table of user_id and weight, which says how much each user counts",
    "user_ids": "for arrays, the id of each row's user (default: 0, 1, 2 and so on)",
    "load_log.run": "the name of the log",
    "load_log.k": "leave out ranks deeper than this (default: all ranks count)",
    "overlap": (
        'what to do with rows that the log already holds: "merge" counts them once, "keep" counts them '
        'again, and "replace" deletes the stored rows of the source\'s days first'
    ),
    "day": 'with `overlap` "replace", confirm that this day may lose over a tenth of its impressions',
    "count": 'the column that says how many impressions a row stands for, or "none"',
    "first_rank": "the number that the source gives to the top position",
    "since": "for a log, the first day to include, in UTC, such as 2026-03-01",
    "until": "for a log, stop before this day, which is not included",
    "surface": "for a log, include only this surface, such as the home page",
    "measure.by": (
        'break a log down by "day", "week" or "month", by "surface", or by both a period and surface'
    ),
    "measure.run": "the name of a run (default: all)",
    # Training.
    "test_share": "the share of each user's ratings to hold out",
    "split.by": 'hold out ratings at "random", or the latest by "time"',
    "seed": "the random seed. The same seed gives the same result",
    "model": '"mostpop", "random", "userknn", "itemknn", "bpr", "biasedmf" or "svdpp"',
    "recommend.run": "the name of the new run (default: the model's)",
    "depth": "how many candidates to keep for each user",
    "neighbours": "how many similar users or items to keep for each",
    "shrinkage": "how much to discount similarities that rest on few ratings; 0 gives the plain cosine",
    "popularity_weight": "how much an item's popularity adds to its score",
    "factors": "the number of latent factors",
    "epochs": "the number of passes over the training ratings",
    "learning_rate": "the step size",
    "item_bias_rate": "the step size of item biases",
    "regularisation": "the penalty on large factors",
    "initial_spread": "the standard deviation of the factors' starting values",
    # Policies.
    "scheme": 'how to group the items: "majority", "continent", "country" or a scheme of your own',
    "basis": (
        'where the targets come from: each group\'s share of "items" or of "ratings", or the name of your '
        "own targets"
    ),
    "into": "the name of the new run",
    "rerank.k": "the length of the new lists (default: the run's)",
    "frontier.k": "the length of the new lists (default: the run's)",
    "passes": (
        '"both" (default) repairs visibility and exposure; "visibility" changes only which items are '
        "shown, and keeps the model's order"
    ),
    "tolerance": "allow each share to miss its target by this much, such as 0.01 for one point (default: 0)",
    "protect_top": "keep this many top ranks of every list unchanged",
    "max_changes": "bring at most this many new items into any one list",
    "loss": (
        'what to minimise: the loss of "score" (default), the loss "relative" to each user\'s best score, '
        'or the loss of "log-odds", which suits probabilities'
    ),
    "rerank.order": 'if ranks and scores disagree on the order, trust the "rank" or the "score"',
    "frontier.order": 'if ranks and scores disagree on the order, trust the "rank" or the "score"',
    "sql.order": 'with `disparity`, "score" breaks ties between equal scores by item id',
    "prices_from": "reuse the prices and options of this re-ranked run, instead of fitting new prices",
    "make_up": "shift the targets to repay the shortfall in this log",
    "remaining": "with `make_up`, the number of impressions still to come in the period",
    "max_shift": (
        "with `make_up`, the most that a floor or cap may move, as a share; 1 means no limit (default: 0.1)"
    ),
    "steps": "how many steps from the plain lists to the full repair",
    "examples": (
        "add this many made-up requests with their correct lists, for testing your own implementation"
    ),
    # Results.
    "base": "the run to compare the others with",
    "runs": "the runs to compare with the base",
    "compare.k": "the list length to compare at (default: the smallest k of the runs)",
    "report.run": "the run or log to judge (default: a recent repair)",
    "report.tolerance": "the largest gap to allow (default: the tolerance that the run was made with, or 0)",
    "out": "the HTML page to write",
    "report.steps": "how many steps of the frontier to show, or 0 to leave it out",
    "title": "the heading of the page",
    "note": "a line to show under the heading, such as where the data come from",
    "titles": "a file of item_id and title, so that the page can name the items that gained and lost most",
    "export.file": "a .parquet or .csv file, or a postgresql:// URL",
    "export.table": "the table to write in PostgreSQL",
    # The gate, and looking after the file.
    "gate.tolerance": "the largest gap that passes, such as 0.01 for one point",
    "gate.segment": "check only this segment",
    "only": 'check only "visibility" or "exposure" (default: both)',
    "max_ndcg_drop": "also fail if NDCG fell by more than this from that of the plain lists",
    "max_user_loss": "also fail if any user lost more than this share of their list's score",
    "min_users": "also fail if there are fewer users than this",
    "max_missing_days": "the largest share of a log's days that may have no impressions",
    "max_unlabelled": "exit 2 if more than this share of the slots have no label (default: 0.1)",
    "older_than": "delete runs that were made more than this many days ago",
    "keep": "keep this many of the newest runs",
    "match": "consider only runs whose names match this pattern, such as bpr_*",
    "publish.file": "where to put the copy",
    "schema": "the database schema that holds geofair's tables",
    # Other engines.
    "dialect": (
        'the engine: "duckdb", "postgres" or "spark", or with `item_prices` also "trino" (for Athena too), '
        '"clickhouse", "bigquery" or "snowflake"'
    ),
    "sql.item_prices": "the table of item prices that `export` fills, which takes the place of all labels",
    "sql.candidates": "the table of user_id, item_id and score",
    "sql.countries": "the table of item_id and country (alpha-2), one row per pair",
    "sql.segments": "the table of user_id and segment",
    "sql.groups": "the table of item_id and group_name, for a scheme that groups items",
    "sql.catalogue": "the table of the item_id of each item on offer",
    "sql.prices": (
        "read the prices from this table, which `export` fills, instead of writing them into the query"
    ),
    "fallback": (
        'for a segment that has no prices, use the prices of this segment, or "plain" to leave its lists '
        "unrepaired"
    ),
    "sql.lists": (
        "with `disparity`, the table of user_id, item_id and rank to measure instead of `candidates`"
    ),
    "sql.ratings": "with `disparity`, the table of training ratings, with user_id and item_id",
    "sql.traffic": "with `disparity`, the table of user_id and weight",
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
    "per_segment": "apply the targets to each segment separately (default: if `segments` are given)",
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
            # One verb's switch can take a value in another, as in --item-prices TABLE.
            if after.strip().isupper() and keys[-1] in VALUES:
                return f"{name}={after.strip()}"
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
