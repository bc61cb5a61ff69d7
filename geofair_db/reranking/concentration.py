"""Find out whether a few items fill the slots of a group that a repair boosted.

These are the figures of the view item_spread, taken from the solver's arrays. Every user counts once.
"""

import numpy as np
import polars as pl

from geofair_db.reranking.preparing import Prepared
from geofair_db.reranking.sources import CandidateSource
from geofair_db.solver.limits import ROUNDING
from geofair_db.solver.pool import Pool
from geofair_db.solver.solution import PoolLists

# A group's concentration is the share of its slots that this many of its items hold.
TOP_ITEMS = 10
# From this concentration on, we say that a few items fill the group's quota.
CONCENTRATED = 0.5
# True for a row of outcomes whose group was short of slots, and got more.
IS_BOOSTED = pl.min_horizontal("target", "visibility") > pl.col("visibility_before") + ROUNDING


def of_boosted_groups(
    source: CandidateSource, prepared: Prepared, lists: PoolLists, outcomes: pl.DataFrame
) -> pl.DataFrame:
    """Return a row for each group that was boosted in any segment, with its figures over all users.

    The groups that gained the most slots come first.
    """
    pool = prepared.pool
    groups = pl.DataFrame(prepared.limits.groups, ["scheme", "group_name"], orient="row")
    boosted = outcomes.filter(pl.col("target").is_not_null(), pl.col("status") != "held", IS_BOOSTED)
    boosted_names = set(boosted.select("scheme", "group_name").rows())
    is_boosted = np.array([group in boosted_names for group in prepared.limits.groups])

    before = _spread(_slots_by_item(source, pool, PoolLists.plain(pool), is_boosted))
    after = _spread(_slots_by_item(source, pool, lists, is_boosted))
    return (
        groups.with_row_index("group")
        .join(after, on="group")
        .join(before, on="group", how="left", suffix="_before")
        .select(
            "scheme",
            "group_name",
            pl.col("slots_before").fill_null(0),
            "slots",
            pl.col("items_shown_before").fill_null(0),
            "items_shown",
            "concentration_before",
            "concentration",
            "top_item_id",
            top_item_reach=pl.col("top_item_lists") / len(pool.score),
        )
        .sort(pl.col("slots_before") - pl.col("slots"), "scheme", "group_name")
    )


def _slots_by_item(
    source: CandidateSource, pool: Pool, lists: PoolLists, is_wanted: np.ndarray
) -> pl.DataFrame:
    """Return a row for each wanted group and item of it that is shown.

    `lists` counts the lists that hold the item, and `slots` the part of those that counts for the group.
    """
    in_wanted_group = (pool.members.by_pattern(is_wanted) > 0).take(lists.pattern)
    slots = np.flatnonzero(in_wanted_group)
    item_ids = source.item_ids(pool, users=slots // pool.constraints.k, rows=lists.row.take(slots))
    items = (
        pl.DataFrame({"item_id": item_ids, "pattern": lists.pattern.take(slots)})
        .group_by("item_id")
        .agg(pl.first("pattern"), lists=pl.len())
    )
    item, group, weight = pool.members.entries(items["pattern"].to_numpy().astype(np.intp))
    memberships = items[item].with_columns(group=pl.Series(group, dtype=pl.UInt32), weight=weight)
    return memberships.filter(is_wanted[group]).with_columns(slots=pl.col("lists") * pl.col("weight"))


def _spread(by_item: pl.DataFrame) -> pl.DataFrame:
    """Sum up each group's rows of `_slots_by_item`."""
    # Sorting makes the sums, and the choice between two items that tie, the same in every run.
    most_shown_first = by_item.sort("lists", "item_id", descending=[True, False])
    slots = pl.col("slots")
    return most_shown_first.group_by("group").agg(
        slots.sum(),
        items_shown=pl.len().cast(pl.Int64),
        concentration=slots.sort(descending=True).head(TOP_ITEMS).sum() / slots.sum(),
        top_item_id=pl.first("item_id"),
        top_item_lists=pl.first("lists"),
    )
