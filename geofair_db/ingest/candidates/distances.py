"""Refuse distances in the place of scores, which would put each user's farthest item first."""

import re
from contextlib import closing

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.location import Location
from geofair_db.ingest.columns.roles import plain_name
from geofair_db.ingest.ordering import by_user
from geofair_db.ingest.recipes import RECIPES, negated, query_option, sql_name
from geofair_db.ingest.table import SourceTable
from geofair_db.text import quoted

# Such as distance, l2_dist or cosine_distances, as a plain name.
DISTANCE_NAME = re.compile(r".*dist(ance)?s?")
# Two rows alone show no pattern: any pair rises or falls.
MIN_RISES = 2
SAMPLED_USERS = 100
SAMPLED_ROWS = 10_000


def refuse_distances(table: SourceTable, asked_order: str | None) -> None:
    """Refuse scores that rise down every list, or that are called distances, unless --order was given."""
    if asked_order or "score" not in table or _is_our_export(table):
        return
    scores = table.locations.roles["score"]
    order = "rank" if "rank" in table else "rows"
    if _rise_down_every_list(table, order):
        sign = "rise down every list, as distances do"
    elif order == "rows" and _is_named_distance(scores) and _are_positive(table):
        sign = "are named as distances"
    else:
        return
    if table.had_lists or not scores.is_plain_column:
        negation = f"negate them, in the source or as {RECIPES} shows"
    else:
        query = f"select * replace ({negated(scores.name)} as {sql_name(scores.name)}) from source"
        negation = f"negate them, as with {query_option(query)}"
    raise InputError(
        f"The scores in {quoted(table.label)} ({quoted(scores.header)}) {sign}. If lower is better, "
        f"{negation}. If higher is better, pass --order score. To keep the lists in the order of their "
        f"{'ranks' if order == 'rank' else 'rows'} whatever the scores, pass --order {order}."
    )


def advice_on_unused_distances(table: SourceTable) -> str:
    """Return how to make scores of an unused column of distances, or "" if there is none."""
    for column in table.locations.unused:
        if column.is_plain_column and _is_named_distance(column):
            query = f"select *, {negated(column.name)} as score from source"
            return f"To put the lowest {quoted(column.header)} first, pass {query_option(query)}."
    return ""


def _is_our_export(table: SourceTable) -> bool:
    """An export's ranks were settled when its run was made, whatever its model's scores do."""
    unused = [column.header for column in table.locations.unused]
    return table.headers["score"] == "model_score" and "rank" in table and "score" in unused


def _is_named_distance(column: Location) -> bool:
    return DISTANCE_NAME.fullmatch(plain_name(column.header)) is not None


def _are_positive(table: SourceTable) -> bool:
    """Distances that have been negated already may keep their name."""
    lowest, highest = table.values(pl.col("score").min(), pl.col("score").max())
    return lowest >= 0 and highest > 0


def _rise_down_every_list(table: SourceTable, order: str) -> bool:
    """Say whether scores rise in several places, and fall in none."""
    if _any_falls_for_first_users(table, order):  # This clears nearly every load without a pass over it.
        return False
    rises = 0
    with closing(by_user(table, order)) as blocks:
        for block in blocks:
            if block.any_step("score", np.less):
                return False
            rises += block.count_steps("score", np.greater)
    return rises >= MIN_RISES


def _any_falls_for_first_users(table: SourceTable, order: str) -> bool:
    users = table.lazy.select("user_id").head(SAMPLED_USERS).collect(engine="streaming").to_series()
    own_rows = table.lazy.filter(pl.col("user_id").is_in(users.implode()))
    sample = own_rows.head(SAMPLED_ROWS).collect(engine="streaming")
    if order == "rank":
        sample = sample.sort("rank", maintain_order=True)
    return bool(sample.select((pl.col("score").diff().over("user_id") < 0).any()).item())
