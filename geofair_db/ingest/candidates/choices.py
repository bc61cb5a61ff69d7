"""Choose which columns of candidates to read, and what sets the order of their lists."""

import math
from numbers import Real
from typing import get_args

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import Role, SourceTable
from geofair_db.ingest.candidates.ranking import ListOrder
from geofair_db.ingest.columns.usual_roles import GivenColumns, candidate_roles
from geofair_db.text import quoted


def roles_of(
    columns: GivenColumns, order: ListOrder | None, min_score: float | None, *, one_run: bool
) -> list[Role]:
    """Check the options that say how to read candidates, and return the columns to look for."""
    if order not in (None, *get_args(ListOrder)):
        raise InputError(f"--order is rank, score or rows, not {quoted(order)}.")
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
    if "rank" not in table and "score" not in table and not asked:
        (users,) = table.values(pl.col("user_id").n_unique())
        if users > 1 and users == table.rows:
            raise InputError(
                f"Each user has one row in {quoted(table.label)}, with neither a rank nor a score. If "
                "further columns hold the rest of the list, head them all rec_1, rec_2 and so on. For "
                "lists of one item, add a column of ranks."
            )
        raise InputError(
            f"Found neither ranks nor scores in {quoted(table.label)}. Name their column with --rank or "
            "--score, or pass --order rows if each user's rows come best first."
        )
    return asked or ("rank" if "rank" in table else "score")
