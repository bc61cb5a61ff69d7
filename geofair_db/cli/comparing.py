"""The command that sets runs side by side."""

import argparse

import polars as pl

from geofair_db.cli.command import ALLOW_UNLABELLED, BASIS, SCHEMES, Argument, Command
from geofair_db.cli.formats import formatted
from geofair_db.verbs.compare_tables import to_latex, to_text


def _show(rows: pl.DataFrame, style: str = "table") -> str:
    return to_latex(rows) if style == "latex" else formatted(to_text)(rows, style)


COMMANDS = [
    Command(
        "compare",
        [
            Argument("base", metavar="BASE", help="the run that the others are set against"),
            Argument("runs", metavar="RUN", nargs="+", help="the other runs"),
            Argument(
                "--k", type=int, action="append", help="a list length; may repeat (default: the shortest)"
            ),
            SCHEMES,
            BASIS,
            Argument(
                "--per-segment",
                action=argparse.BooleanOptionalAction,
                help="take the largest gap of any segment",
            ),
            Argument(
                "--format", choices=["table", "json", "csv", "latex"], help="how to print (default: table)"
            ),
            ALLOW_UNLABELLED,
        ],
        _show,
    ),
]
