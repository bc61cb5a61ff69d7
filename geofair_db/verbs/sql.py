"""Write a query that re-ranks or measures inside another engine."""

from collections.abc import Mapping, Sequence
from typing import Literal

from geofair_db.errors import InputError
from geofair_db.store import ids
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.warehouse.dialects import Dialect, dialect_named
from geofair_db.warehouse.disparity import disparity_query
from geofair_db.warehouse.formulas import formulas
from geofair_db.warehouse.item_price_query import item_price_query
from geofair_db.warehouse.lists import lists_query
from geofair_db.warehouse.specs import IdTypes
from geofair_db.warehouse.user_tables import UserTables


def sql(
    store: Store,
    run: str,
    *,
    dialect: Literal["duckdb", "postgres", "spark", "trino", "clickhouse", "bigquery", "snowflake"],
    candidates: str | None = None,
    countries: str | None = None,
    segments: str | None = None,
    groups: str | None = None,
    catalogue: str | None = None,
    prices: str | None = None,
    item_prices: str | None = None,
    fallback: str | None = None,
    disparity: bool = False,
    lists: str | None = None,
    ratings: str | None = None,
    traffic: str | None = None,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    per_segment: bool | None = None,
    order: Literal["score"] | None = None,
    allow_unlabelled: bool = False,
) -> str:
    """Print one SELECT that applies a run's prices to a table of candidates in your warehouse.

    It returns user_id, item_id and rank, and its opening comment says which columns it needs of each table.
    With `item_prices` it is short, needs no labels, and runs on any of the engines. Without it, it works out
    the items' groups itself, in DuckDB, PostgreSQL or Spark. With `prices`, that form too outlives the fit.
    A segment without prices stops it, unless `fallback` names a segment to use, or is "plain".
    With `disparity` it measures `lists`, or the plain top k of `candidates`, by default for the scheme,
    basis and segments that the run was made for.
    """
    policy = {"scheme": scheme, "basis": basis, "per_segment": per_segment}
    if disparity:
        _refuse_any(
            {"prices": prices, "item_prices": item_prices, "fallback": fallback},
            "does not go with --disparity, which measures lists as they are.",
        )
    else:
        measuring = {"lists": lists, "ratings": ratings, "traffic": traffic, "order": order}
        _refuse_any(
            measuring | policy | {"allow_unlabelled": allow_unlabelled or None},
            "goes with --disparity. A run's prices settle the rest.",
        )

    if order not in (None, "score"):
        raise InputError(f"--order can only be score here, not {quoted(order)}. For ranks, use --lists.")

    engine = dialect_named(dialect)
    if item_prices is None:
        _check_reads_labels(engine, disparity)
    else:
        _refuse_any(
            {"countries": countries, "groups": groups, "catalogue": catalogue, "prices": prices},
            "does not go with --item-prices TABLE, which has the prices and the items' groups.",
        )
    options = {
        "candidates": candidates,
        "lists": lists,
        "countries": countries,
        "segments": segments,
        "groups": groups,
        "ratings": ratings,
        "catalogue": catalogue,
        "traffic": traffic,
        "prices": prices,
        "item_prices": item_prices,
    }
    names = {option: name for option, name in options.items() if name is not None}
    tables = UserTables({option: engine.table(name) for option, name in names.items()})
    with store.reading():
        id_types = _id_types(store, engine)
        if disparity:
            query = disparity_query(
                store,
                run,
                engine,
                id_types,
                tables,
                policy,
                by_score=order == "score",
                allow_unlabelled=allow_unlabelled,
            )
        elif item_prices is not None:
            query = item_price_query(store, run, engine, tables, fallback)
        else:
            query = lists_query(store, run, engine, id_types, tables, fallback)

    step_names = query.steps.keys() | formulas().keys()
    for option, columns in tables.needs.items():
        unquoted = tables.names[option].strip(engine.quote)
        if unquoted.lower() in step_names:
            raise InputError(
                f"The query has a step named {quoted(names[option])}. Write the table with its schema."
            )
        query.comments.append(f"Table {quoted(names[option])} needs {columns}.")
    return query.text(engine)


def _refuse_any(options: Mapping[str, object], reason: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} {reason}")


def _check_reads_labels(dialect: Dialect, disparity: bool) -> None:
    if dialect.reads_labels:
        return
    if disparity:
        raise InputError(
            f"--disparity has no form for {dialect.name}. Count the impressions there by day, item and rank, "
            "load the counts with `load-log`, and measure those. docs/warehouses.md has the steps."
        )
    raise InputError(
        f"The query for {dialect.name} reads the items' prices from a table. Write that with `export` and "
        "--item-prices, upload it, and name it here with --item-prices TABLE. See docs/warehouses.md."
    )


def _id_types(store: Store, dialect: Dialect) -> IdTypes:
    """The warehouse's ids are compared in the types that the database has for them."""
    return IdTypes(
        item=dialect.text if ids.is_text(store, "item_id") else "bigint",
        user=dialect.text if ids.is_text(store, "user_id") else "bigint",
    )
