"""The command that writes the report."""

from geofair_db.cli.command import ALLOW_UNLABELLED, BASIS, PER_SEGMENT, REPLACE, SCHEMES, Argument, Command
from geofair_db.cli.logs import SINCE, SURFACE, UNTIL

COMMANDS = [
    Command(
        "report",
        [
            Argument(
                "run", metavar="RUN", nargs="?", help="the run or log to judge (default: a recent repair)"
            ),
            Argument("--out", required=True, metavar="FILE.html", help="the page to write"),
            SCHEMES,
            BASIS,
            PER_SEGMENT,
            Argument(
                "--tolerance", type=float, metavar="T", help="the gap to allow (default: the run's, or 0)"
            ),
            SINCE,
            UNTIL,
            SURFACE,
            Argument(
                "--steps", type=int, metavar="N", help="steps of the frontier, or 0 for none (default: 10)"
            ),
            Argument("--title", help="the heading of the page"),
            Argument("--note", help="a line to show under the heading, such as where the data come from"),
            ALLOW_UNLABELLED,
            REPLACE,
        ],
    )
]
