"""Write a query that re-ranks or measures inside another engine."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from geofair_db.errors import InputError
from geofair_db.store import ids
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.warehouse.dialects import dialect_named
from geofair_db.warehouse.disparity import disparity_query
from geofair_db.warehouse.formulas import formulas, query
from geofair_db.warehouse.inputs import Inputs
from geofair_db.warehouse.labelling import Tables
from geofair_db.warehouse.lists import lists_query

TABLES = (
    "candidates",
    "lists",
    "countries",
    "segments",
    "groups",
    "ratings",
    "catalogue",
    "traffic",
    "prices",
)
FOR_DISPARITY = ("lists", "ratings", "traffic", "scheme", "basis", "per_segment", "allow_unlabelled")


def sql(
    store: Store,
    run: str,
    *,
    dialect: Literal["duckdb", "postgres", "spark"],
    candidates: str | None = None,
    countries: str | None = None,
    segments: str | None = None,
    groups: str | None = None,
    catalogue: str | None = None,
    prices: str | None = None,
    fallback: str | None = None,
    disparity: bool = False,
    lists: str | None = None,
    ratings: str | None = None,
    traffic: str | None = None,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    per_segment: bool | None = None,
    allow_unlabelled: bool = False,
) -> str:
    """Print one SELECT that applies a run's prices to a table of candidates in DuckDB, PostgreSQL or Spark.

    It returns user_id, item_id and rank, and its opening comment says which columns it needs of each table.
    With `prices`, it reads those from a table that `export --prices` fills, and so outlives the fit.
    A segment without prices stops it, unless `fallback` names a segment to use, or is "plain".
    With `disparity` it measures `lists`, or the plain top k of `candidates`, by default for the scheme,
    basis and segments that the run was made for.
    """
    given: dict[str, Any] = locals() | {"allow_unlabelled": allow_unlabelled or None}
    if not disparity and (stray := [name for name in FOR_DISPARITY if given[name] is not None]):
        raise InputError(
            f"--{stray[0].replace('_', '-')} goes with --disparity. A run's prices settle the rest."
        )
    if disparity and (stray := [name for name in ("prices", "fallback") if given[name] is not None]):
        raise InputError(f"--{stray[0]} does not go with --disparity, which measures lists as they are.")
    d = dialect_named(dialect)
    tables = Tables({option: d.table(given[option]) for option in TABLES if given[option] is not None})
    with store.reading():
        inputs = Inputs(
            d, *(d.text if ids.is_text(store, name) else "bigint" for name in ("item_id", "user_id"))
        )
        if disparity:
            about, steps, last = disparity_query(store, run, inputs, tables, given)
        else:
            about, steps, last = lists_query(store, run, inputs, tables, fallback)
    for option, columns in tables.needs.items():
        if tables.names[option][1:-1].lower() in steps | formulas():
            raise InputError(
                f"The query has a step named {quoted(given[option])}. Write the table with its schema."
            )
        about.append(f"Table {quoted(given[option])} needs {columns}.")
    # Spark and dbt expand what is in braces even inside a comment.
    return "".join(f"-- {re.sub('[{}]', '?', line)}\n" for line in about) + query(last, steps, d)
