"""Refuse candidates beside an unused column that changes what they mean."""

import re
from collections.abc import Collection

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.cells import EMPTY_MARKS, BadCells, as_text
from geofair_db.ingest.columns.location import Location
from geofair_db.ingest.columns.numbers import NumberReader
from geofair_db.ingest.columns.roles import plain_name
from geofair_db.ingest.columns.splitting import as_lists
from geofair_db.ingest.recipes import query_option, sql_name
from geofair_db.ingest.request import UnusedColumnCheck
from geofair_db.store.sqltext import literal
from geofair_db.text import counted, quoted

ERROR_NAMES = ("error", "errors", "errormessage", "errormsg")
NO_ERROR = (*EMPTY_MARKS, "false", "0", "{}", "[]")
# Such as 0.5, 0,5 or 5e-1.
FRACTION = re.compile(r"[.,]\d|\d[eE]-\d")
# Scores fall at this share or more of the steps down the lists. Business rules may have moved a few items.
FALLING_SHARE = 0.9
# The lists of so many users, in so many rows at the start of a block, are enough to tell.
SAMPLED_ROWS = 100_000
SAMPLED_USERS = 1000


def candidate_checks(order: str | None) -> list[UnusedColumnCheck]:
    """Return the checks for one load. With an `order`, the user has said what the lists go by."""
    return [FailedRequests()] if order else [FailedRequests(), UnnamedScores()]


class FailedRequests:
    """A batch job writes a row for a user whose request failed, with the cause in a column `error`."""

    def wants(self, column: Location, roles: Collection[str]) -> bool:
        return plain_name(column.name) in ERROR_NAMES

    def inspect(self, column: Location, cells: pl.Series, role_cells: pl.DataFrame, label: str) -> None:
        text = as_text(cells)
        means_no_error = text.str.to_lowercase().is_in(NO_ERROR)
        failed = (~means_no_error).fill_null(False)
        if not failed.any():
            return
        name = sql_name(column.name)
        succeeded = f"{name} is null"
        if marks := sorted(text.filter(means_no_error).unique()):
            succeeded += f" or {name}::text in ({', '.join(map(literal, marks))})"
        user = as_text(role_cells["user_id"].filter(failed).head(1))[0]
        raise InputError(
            f"Column {quoted(column.header)} of {label} reports a failure in at least "
            f"{counted(int(failed.sum()), 'row')} (first: user {quoted(user or '')}, with "
            f"{quoted(text.filter(failed)[0])}), so the run would lack those users' lists. Run the job again "
            f"for them, or load the others with {query_option(f'select * from source where {succeeded}')}. "
            f"If the column means something else, drop it: "
            f"{query_option(f'select * exclude ({name}) from source')}."
        )


class UnnamedScores:
    """Without scores a repair goes by rank, which is wrong if they are only under a name such as y_hat."""

    def __init__(self) -> None:
        self._cleared: set[str] = set()

    def wants(self, column: Location, roles: Collection[str]) -> bool:
        # Parsing a column takes time, which its first cells can often spare.
        known = [cell for cell in column.sample if isinstance(cell, pl.DataType) or cell not in (None, "")]
        return "score" not in roles and (not known or any(map(_may_be_fraction, known)))

    def inspect(self, column: Location, cells: pl.Series, role_cells: pl.DataFrame, label: str) -> None:
        if column.name in self._cleared:
            return
        try:
            steps = _steps_down_lists(cells.head(SAMPLED_ROWS), role_cells.head(SAMPLED_ROWS))
        except (BadCells, pl.exceptions.PolarsError):  # It holds no numbers.
            self._cleared.add(column.name)
            return
        falls = int((steps < 0).sum())
        changes = int((steps != 0).sum())
        if changes and falls >= FALLING_SHARE * changes:
            raise InputError(
                f"There are no scores in {label}, but {quoted(column.header)} holds fractions that fall with "
                f'rank. If those are the scores, pass --score {quoted(column.name)} or head them "score". '
                "If not, pass --order rank, and a repair will go by rank alone."
            )
        if changes:
            self._cleared.add(column.name)


def _may_be_fraction(sample: object) -> bool:
    """Say whether a cell, or a column of a Polars type, could hold a fraction or a list of them."""
    if isinstance(sample, str):
        return FRACTION.search(sample) is not None
    if isinstance(sample, pl.DataType):
        return not (sample.is_integer() or sample.is_temporal())
    return True


def _steps_down_lists(cells: pl.Series, role_cells: pl.DataFrame) -> pl.Series:
    """Return the change from each rank to the next, or nothing unless the column holds fractions."""
    if "rank" in role_cells and not _are_lists(role_cells["rank"]):
        users = role_cells["user_id"]
        sampled = users.is_in(users.head(SAMPLED_USERS).implode())
        rows = role_cells.select("rank", owner="user_id", value=cells).filter(sampled)
    else:
        rows = _entries(cells.head(SAMPLED_USERS))
    rows = rows.with_columns(NumberReader().read(rows["rank"]), NumberReader(masks=True).read(rows["value"]))
    has_fractions = (rows["value"] != rows["value"].round()).any()
    steps = rows.sort("owner", "rank").select(pl.col("value").diff().over("owner")).to_series()
    return steps.drop_nulls().drop_nans() if has_fractions else steps.clear()


def _are_lists(cells: pl.Series) -> bool:
    if cells.dtype == pl.String:
        return str(cells.first(ignore_nulls=True)).lstrip().startswith(("[", "{"))
    return cells.dtype in (pl.List, pl.Array)


def _entries(cells: pl.Series) -> pl.DataFrame:
    """Return a row for each entry of a column of lists, ranked by the order in its list."""
    first = as_text(cells).first(ignore_nulls=True)
    separator = next((mark for mark in "|; " if mark in str(first)), ",")
    lists = as_lists(cells, separator).to_frame("value").with_row_index("owner")
    entries = lists.explode("value", empty_as_null=False, keep_nulls=False)
    return entries.with_columns(rank=pl.int_range(pl.len()))
