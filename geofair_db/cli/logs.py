"""The command that loads what was served, and the options that choose a part of it."""

from geofair_db.cli.command import RANK_WEIGHTS, REPLACE, Argument, Command, flag
from geofair_db.cli.loading import ALLOW_MISMATCH, ITEM, SOURCE, USER, column

SINCE = Argument("--since", metavar="DATE", help="of a log: the first day that counts, in UTC")
UNTIL = Argument("--until", metavar="DATE", help="of a log: the first day that no longer counts")
SURFACE = Argument("--surface", metavar="NAME", help="of a log: count only this surface")

COMMANDS = [
    Command(
        "load-log",
        [
            *SOURCE,
            Argument("--run", required=True, metavar="NAME", help="the name of the log"),
            flag("--append", "add the rows to the log, or start it"),
            Argument("--k", type=int, help="leave out deeper ranks (default: all count)"),
            RANK_WEIGHTS,
            Argument(
                "--first-rank", type=int, choices=[0, 1], help="how the source numbers the top position"
            ),
            column("--timestamp", "event times"),
            Argument("--date-format", metavar="FORM", help="how times are written, such as %%d/%%m/%%Y"),
            ITEM,
            column("--rank", "positions"),
            USER,
            column("--request", "request ids"),
            column("--surface", "surfaces"),
            column("--segment", "segments"),
            column("--clicked", "clicks"),
            ALLOW_MISMATCH,
            REPLACE,
        ],
    )
]
