"""Choose which columns of candidates to read, and what sets the order of their lists."""

import math
from numbers import Real
from typing import get_args

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import Role, SourceTable
from geofair_db.ingest.candidates.distances import advice_on_unused_distances
from geofair_db.ingest.candidates.ranking import ListOrder
from geofair_db.ingest.columns.usual_roles import GivenColumns, candidate_roles
from geofair_db.ingest.recipes import advice_for_wide_rows
from geofair_db.text import quoted


def roles_of(
    columns: GivenColumns, order: ListOrder | None, min_score: float | None, *, one_run: bool
) -> list[Role]:
    """Check the options that say how to read candidates, and return the columns to look for."""
    if order not in (None, *get_args(ListOrder)):
        raise InputError(f"--order must be rank, score or rows, not {quoted(order)}.")
    if min_score is not None and not (isinstance(min_score, Real) and math.isfinite(min_score)):
        raise InputError(f"--min-score takes a finite number, not {quoted(min_score)}.")
    roles = candidate_roles(columns, scored=order == "score" or min_score is not None)
    if order in ("score", "rows"):
        roles = [role for role in roles if role.name != "rank"]
    if one_run:
        roles = [role for role in roles if role.name != "algorithm"]
    return roles


def order_of(table: SourceTable, asked: ListOrder | None) -> ListOrder:
    """Say what sets the order of the lists."""
    if "rank" not in table and asked == "rank":
        raise InputError(f"There is no rank column in {quoted(table.label)}. Name it with --rank.")
    if "rank" not in table and "score" not in table:
        _refuse_cut_lists(table, asked)
        if not asked:
            raise InputError(
                f"Found neither ranks nor scores in {quoted(table.label)}. {_ways_to_order(table)}"
            )
    return asked or ("rank" if "rank" in table else "score")


def _refuse_cut_lists(table: SourceTable, asked: ListOrder | None) -> None:
    """One row for each user suggests that the rest of each list stands in further columns."""
    has_no_header = all(found.is_unnamed for found in table.locations.roles.values())
    has_further_columns = has_no_header and bool(table.locations.unused)
    if asked and not has_further_columns:
        return
    (users,) = table.values(pl.col("user_id").n_unique())
    if users != table.rows or (users == 1 and not has_further_columns):
        return
    if has_further_columns:
        advice = advice_for_wide_rows(table.locations.roles["user_id"].name)
    else:
        advice = "If further columns hold the rest of the list, head them all rec_1, rec_2 and so on."
    raise InputError(
        f"Each user has one row in {quoted(table.label)}, with neither a rank nor a score. {advice} "
        "For lists of one item, add a column of ranks."
    )


def _ways_to_order(table: SourceTable) -> str:
    by_rows = "pass --order rows if each user's rows come best first."
    if negation := advice_on_unused_distances(table):
        return f"{negation} Or {by_rows}"
    return f"{table.unused_note} Name their column with --rank or --score, or {by_rows}".lstrip()
