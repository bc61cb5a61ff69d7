"""Divide a source with a column of algorithms into a run for each."""

from dataclasses import replace
from typing import get_args

import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.ingest.table import SourceTable
from geofair_db.store import ids
from geofair_db.text import quoted


def algorithm_by_run(table: SourceTable, run: str | None) -> dict[str, str | None]:
    """Return the name of each run to make, with its algorithm, or with None for a run of all rows."""
    algorithms = []
    if "algorithm" in table:
        (algorithms,) = table.values(
            pl.col("algorithm").unique().head(limits.MAX_RUNS_PER_LOAD + 1).implode()
        )
    if len(algorithms) > limits.MAX_RUNS_PER_LOAD:
        raise InputError(
            f"Column {quoted(table.headers['algorithm'])} names more than {limits.MAX_RUNS_PER_LOAD} "
            "algorithms, the limit for one load. Pass --one-run if it does not tell runs apart."
        )
    if len(algorithms) > 1:
        return {name if run is None else f"{run}_{name}": name for name in sorted(algorithms)}
    if run is None and not algorithms:
        raise InputError("Name the run with --run.")
    return {algorithms[0] if run is None else run: None}


def rows_of(table: SourceTable, algorithm: str | None) -> SourceTable:
    """Return one algorithm's rows, or all. Its ids are integers if they can be, whatever the others' are."""
    if algorithm is None:
        return table
    own = replace(table, lazy=table.lazy.filter(algorithm=algorithm).drop("algorithm"))
    text_ids = [name for name in get_args(ids.IdColumn) if own.lazy.collect_schema()[name] == pl.String]
    rows, *are_integers = own.values(pl.len(), *map(_are_plain_integers, text_ids))
    integer_ids = [name for name, is_integer in zip(text_ids, are_integers, strict=True) if is_integer]
    return replace(own, lazy=own.lazy.cast(dict.fromkeys(integer_ids, pl.Int64)), rows=rows)


def _are_plain_integers(column: str) -> pl.Expr:
    printed_again = pl.col(column).cast(pl.Int64, strict=False).cast(pl.String)
    return printed_again.eq_missing(pl.col(column)).all()
