"""The commands of a nightly job, and those that look after the file."""

import argparse

import polars as pl

from geofair_db.cli.command import (
    BASIS,
    FORMAT,
    REPLACE,
    RUN,
    SCHEMES,
    Argument,
    Command,
    flag,
)
from geofair_db.cli.formats import formatted
from geofair_db.cli.logs import SINCE, SURFACE, UNTIL
from geofair_db.text import table
from geofair_db.verbs.gate import MEASURES

INPUTS = ("parent", "labels", "targets")


def _runs(rows: pl.DataFrame) -> str:
    if not rows.height:
        return "There are no runs yet. Make one with load-candidates or recommend."
    changed = [
        ", ".join(name for name in INPUTS if row[f"{name}_changed"]) or None
        for row in rows.iter_rows(named=True)
    ]
    return table(
        rows.select(
            *("run", "kind", "k", "users", "rows", "parent_run", "scheme", "basis"),
            created_utc=pl.col("created_at").dt.strftime("%Y-%m-%d %H:%M"),
            changed_since=pl.Series(changed, dtype=pl.String),
        )
    )


COMMANDS = [
    Command(
        "export",
        [
            RUN,
            Argument("file", metavar="FILE", help="a .parquet or .csv file, or a postgresql:// URL"),
            Argument("--table", metavar="NAME", help="the table to write in PostgreSQL"),
            flag("--all-candidates", "write every candidate, not only the top k"),
            flag("--prices", "write the prices of a re-ranked run, for `sql --prices` and dbt"),
            flag("--allow-formulas", "write CSV although a spreadsheet could run an id as a formula"),
            REPLACE,
        ],
    ),
    Command("runs", [FORMAT], formatted(_runs)),
    Command("drop", [RUN]),
    Command(
        "gate",
        [
            RUN,
            Argument(
                "--tolerance", type=float, required=True, metavar="T", help="the largest gap that passes"
            ),
            SCHEMES,
            BASIS,
            Argument(
                "--per-segment",
                action=argparse.BooleanOptionalAction,
                help="check each segment on its own (default: as the run was made)",
            ),
            Argument(
                "--segment", action="append", metavar="NAME", help="check only this segment; may repeat"
            ),
            SINCE,
            UNTIL,
            SURFACE,
            Argument("--only", choices=MEASURES, help="check one gap (default: both)"),
            Argument(
                "--max-ndcg-drop",
                type=float,
                metavar="D",
                help="also fail if NDCG is more than D below that of the plain lists",
            ),
            Argument("--format", choices=["table", "json"], help="how to print (default: table)"),
            Argument(
                "--max-user-loss",
                type=float,
                metavar="L",
                help="also fail if any user lost over this share of their list's score",
            ),
            Argument("--min-users", type=int, metavar="N", help="also fail with fewer than N users"),
            Argument(
                "--max-unlabelled",
                type=float,
                metavar="U",
                help="the largest share of slots without a label that can be checked (default: 0.1)",
            ),
            flag("--allow-unlabelled", "the same as --max-unlabelled 1"),
        ],
        show=lambda verdict, style="table": verdict.to_json() if style == "json" else str(verdict),
        exit_code=lambda verdict: 0 if verdict.passed else 1,
    ),
    Command(
        "prune",
        [
            Argument("--older-than", type=float, metavar="DAYS", help="delete runs made over DAYS days ago"),
            Argument("--keep", type=int, metavar="N", help="spare the newest N runs"),
            Argument("--match", metavar="PATTERN", help='look only at runs with such a name, as in "bpr_*"'),
            flag("--dry-run", "name the runs and delete nothing"),
        ],
    ),
    Command("publish", [Argument("file", metavar="FILE", help="where to put the copy"), REPLACE]),
]
