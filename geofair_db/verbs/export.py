"""Write a run's lists or prices to a file, or to a table in PostgreSQL."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from geofair_db.errors import InputError
from geofair_db.results import Result
from geofair_db.store import runs
from geofair_db.store.sqltext import literal
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

if TYPE_CHECKING:
    import polars as pl

FORMATS = {".parquet": "format parquet", ".csv": "format csv, header true"}
LIST_KEYS: tuple[str, ...] = ("user_id", "item_id", "rank")
POSTGRES = ("postgresql://", "postgres://")
# A spreadsheet that expects semicolons or tabs starts a cell after one, even inside our quotes.
FORMULA = r"(^|[;\t\r\n])\s*[=+\-@]"
NUMBER = r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


@dataclass(frozen=True)
class Exported(Result):
    """What was written, and where. `target` never holds a URL."""

    run: str
    rows: int
    users: int
    target: str
    prices: bool = False

    def __str__(self) -> str:
        what = f"run {quoted(self.run)}"
        sizes = counted(self.rows, "row")
        if self.prices:
            what = f"the prices of {what}"
        else:
            sizes += f", {counted(self.users, 'user')}"
        return f"Exported {what} to {quoted(self.target)}: {sizes}."


def export(
    store: Store,
    run: str,
    file: str | os.PathLike[str],
    *,
    table: str | None = None,
    all_candidates: bool = False,
    prices: bool = False,
    item_prices: bool = False,
    allow_formulas: bool = False,
    replace: bool = False,
) -> Exported:
    """Write a run's top k to a .parquet or .csv file, or to a table in PostgreSQL.

    The columns are user_id, item_id, rank, model_score and score. The last is 1 / rank: evaluators sort by
    `score`, and sorting by the model's own would undo the second pass. The file appears whole or not at all.
    With `prices` it writes a re-ranked run's prices instead, as the table that `sql --prices` reads.
    With `item_prices` it writes the table for `sql --item-prices`, which has today's labels built in.
    """
    target = os.fspath(file)
    _check_target(target, table)
    contents = {"--prices": prices, "--item-prices": item_prices, "--all-candidates": all_candidates}
    asked = [option for option, is_set in contents.items() if is_set]
    if len(asked) > 1:
        raise InputError(f"Pass {asked[0]} or {asked[1]}, not both.")
    writes_prices = prices or item_prices
    with store.reading(), ExitStack() as stack:
        users = runs.find(store, run).users
        if writes_prices:
            price_rows = _price_rows(store, run, by_item=item_prices)
            select = f"from {stack.enter_context(store.registered(price_rows))}"
            keys = tuple(price_rows.columns)
        else:
            select = lists_select(store, run, all_candidates=all_candidates)
            keys = LIST_KEYS
        if table is not None:
            from geofair_db.warehouse.postgres import export_rows

            rows = export_rows(store, select, target, table=table, keys=keys, replace=replace)
            return Exported(run, rows, users, table, writes_prices)
        suffix = Path(target).suffix.lower()
        with store.output(target, replace=replace) as scratch:
            if suffix == ".csv" and not allow_formulas:
                _refuse_formulas(store, run, select)
            rows = store.value(f"copy ({select}) to {literal(str(scratch))} ({FORMATS[suffix]})")
    return Exported(run, rows, users, target, writes_prices)


def lists_select(store: Store, run: str, *, all_candidates: bool = False) -> str:
    """Return the SELECT of an export, in order of user and rank. It takes no parameters."""
    return f"""
        select user_id, item_id, rank, model_score, 1 / cast(rank as double) as score
        from {store.ns}.{"recommendations" if all_candidates else "top_k"}
        where run = {literal(run)}
        order by user_id asc, rank asc
    """


def _price_rows(store: Store, run: str, *, by_item: bool) -> "pl.DataFrame":
    # An export of lists need not wait for these to load.
    from geofair_db.verbs.prices import read_prices
    from geofair_db.warehouse.item_price_query import policy_name
    from geofair_db.warehouse.item_price_table import item_price_rows
    from geofair_db.warehouse.price_table import PriceTable

    if by_item:
        return item_price_rows(read_prices(store, run), policy_name(store, run))
    return PriceTable.read(store, run).rows


def _check_target(target: str, table: str | None) -> None:
    # No message shows a URL, which may hold a password.
    if target.lower().startswith(POSTGRES):
        if table is None:
            raise InputError("Name the table in PostgreSQL with --table.")
    elif "://" in target:
        raise InputError("Lists go to a file on this machine, or to a URL that starts with postgresql://.")
    elif table is not None:
        raise InputError("--table goes with a URL that starts with postgresql://. Leave it out for a file.")
    elif Path(target).suffix.lower() not in FORMATS:
        raise InputError("The name of the file must end in .parquet or .csv.")


def _refuse_formulas(store: Store, run: str, select: str) -> None:
    """Escaping a formula would change the id, so the choice is left to the user."""
    rows = store.con.sql(select)
    for column in (name for name, kind in zip(rows.columns, rows.types, strict=True) if kind == "VARCHAR"):
        count, first = store.rows(
            f"""
            select count(distinct {column}), min({column}) from ({select})
            where regexp_matches({column}, ?) and not regexp_full_match({column}, ?)
            """,
            [FORMULA, NUMBER],
        )[0]
        if count:
            raise InputError(
                f"Run {quoted(run)} has {counted(count, column.replace('_', ' '))} that a spreadsheet could "
                f"run as a formula (first: {quoted(first)}). Export to .parquet, or pass --allow-formulas to "
                "write the ids as they are."
            )
