"""The commands of a nightly job, and those that look after the file."""

import polars as pl

from geofair_db.cli.command import FORMAT, REPLACE, RUN, Argument, Command, flag
from geofair_db.cli.formats import formatted
from geofair_db.text import table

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
            flag("--allow-formulas", "write CSV although a spreadsheet could run an id as a formula"),
            REPLACE,
        ],
    ),
    Command("runs", [FORMAT], formatted(_runs)),
    Command("drop", [RUN]),
]
