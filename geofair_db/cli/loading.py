"""The commands that load ratings and candidates, and the arguments that every loader shares."""

import argparse

from geofair_db.cli.command import RANK_WEIGHTS, REPLACE, Argument, Command, flag


def column(name: str, holds: str) -> Argument:
    """Return an option that names a column of the source."""
    return Argument(name, metavar="COL", help=f"the column of {holds}: a name, or a position from 1")


SOURCE = (
    Argument(
        "source",
        metavar="SOURCE",
        nargs="?",
        help="a file, a folder or pattern of files, or a postgresql:// URL",
    ),
    Argument("--table", metavar="NAME", help="read this table or view, of DB or at the URL"),
    Argument("--query", metavar="SELECT", help="read the result of this query at the URL"),
    Argument("--separator", help="comma, semicolon, tab, pipe, space, or the characters themselves"),
    Argument(
        "--quote", metavar="KIND", help="double if quotes enclose cells, none if they are plain characters"
    ),
    Argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns"
    ),
    Argument("--skip", type=int, metavar="N", help="pass over the first N lines"),
    Argument("--encoding", help="the text's encoding, if not UTF-8, UTF-16 or cp1252"),
    Argument("--decimal", choices=[".", ","], metavar="MARK", help='the decimal mark: "." or ","'),
    Argument("--sheet", help="the sheet of a workbook: a name, or a position from 1"),
    Argument("--quiet", dest="progress", action="store_false", default=True, help="show no progress"),
)
USER = column("--user", "user ids")
ITEM = column("--item", "item ids")
ITEM_SEPARATOR = Argument(
    "--item-separator", metavar="MARK", help="what parts a user's items in one cell: as --separator, or none"
)
ALLOW_MISMATCH = flag("--allow-mismatch", "go on although the ids seem not to match those of other tables")

COMMANDS = [
    Command(
        "load-ratings",
        [
            *SOURCE,
            USER,
            ITEM,
            ITEM_SEPARATOR,
            column("--rating", "ratings"),
            column("--timestamp", "times"),
            Argument("--date-format", metavar="FORM", help="how dates are written, such as %%d/%%m/%%Y"),
            Argument("--part", choices=["train", "test"], help="load one side of a split of your own"),
            column("--part-column", '"train" and "test"'),
            Argument("--implicit-value", type=float, metavar="V", help="the rating that carries no opinion"),
            Argument(
                "--min-relevant-rating", type=float, metavar="R", help="a lower test rating is not relevant"
            ),
            ALLOW_MISMATCH,
            REPLACE,
        ],
    ),
    Command(
        "load-candidates",
        [
            *SOURCE,
            Argument("--run", metavar="NAME", help="the name of the run, or the prefix of several"),
            Argument("--k", type=int, help="how many items each user sees (default: 10)"),
            USER,
            ITEM,
            ITEM_SEPARATOR,
            column("--score", "scores"),
            column("--rank", "ranks"),
            column("--algorithm", "algorithm names, each of which becomes a run"),
            flag("--one-run", "load all rows as one run, whatever column of algorithms there is"),
            Argument(
                "--order",
                choices=["rank", "score", "rows"],
                help="what puts each list in order (default: the rank, else the score)",
            ),
            Argument("--min-score", type=float, metavar="S", help="leave out the rows with a lower score"),
            RANK_WEIGHTS,
            Argument("--traffic", metavar="FILE", help="how much each user counts: user_id and weight"),
            flag("--allow-seen", "score the run against the test ratings even if it holds training items"),
            ALLOW_MISMATCH,
            REPLACE,
        ],
    ),
]
