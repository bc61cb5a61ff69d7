"""Find out whether a few items fill the slots of a group that a repair boosted.

These are the figures of the view item_spread, taken from the solver's arrays. Every user counts once.
"""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from geofair_db.reranking.preparing import Prepared
from geofair_db.reranking.sources import CandidateSource
from geofair_db.solver.indexing import places, sorted_within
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
    boosted = outcomes.filter(pl.col("target").is_not_null(), pl.col("status") != "held", IS_BOOSTED)
    boosted_names = set(zip(boosted["scheme"], boosted["group_name"], strict=True))
    is_boosted = np.array([group in boosted_names for group in prepared.limits.groups])

    # Sorting makes the sums, and the choice between two items that tie, the same in every run.
    items = _items(source, pool, lists, pool.members.by_pattern(is_boosted) > 0)
    items = items.sort("lists", "item_id", descending=[True, False])
    item, group, weight = pool.members.entries(items["pattern"].to_numpy())
    shown_groups, first_entry, group = np.unique(group, return_index=True, return_inverse=True)
    top_items = items[item[first_entry]]
    before = _Spread.of(group, items["lists_before"].to_numpy()[item] * weight)
    after = _Spread.of(group, items["lists"].to_numpy()[item] * weight)

    names = pl.DataFrame(prepared.limits.groups, ["scheme", "group_name"], orient="row")
    figures = {
        "slots_before": before.slots,
        "slots": after.slots,
        "items_shown_before": before.items_shown,
        "items_shown": after.items_shown,
        "concentration_before": before.concentration,
        "concentration": after.concentration,
        "top_item_id": top_items["item_id"],
        "top_item_reach": top_items["lists"].to_numpy() / len(pool.score),
    }
    by_group = names[shown_groups].hstack(pl.DataFrame(figures, nan_to_null=True))
    by_group = by_group.filter(is_boosted[shown_groups])
    return by_group.sort(pl.col("slots_before") - pl.col("slots"), "scheme", "group_name")


class _Spread(NamedTuple):
    """How each group's slots are spread over its items. NumPy does this far quicker than a group-by."""

    slots: np.ndarray
    items_shown: np.ndarray
    # The share of the slots that the largest items hold, or NaN if there are no slots.
    concentration: np.ndarray

    @classmethod
    def of(cls, group: np.ndarray, slots: np.ndarray) -> Self:
        """Sum the slots of each item in each of its groups, which are numbered from 0 without gaps."""
        largest_first = sorted_within(group, -slots)
        group = group[largest_first]
        slots = slots[largest_first]
        total = np.bincount(group, slots).astype(float)
        of_top_items = np.bincount(group, slots * (places(group) < TOP_ITEMS))
        items_shown = np.bincount(group, slots > 0).astype(np.int64)
        return cls(total, items_shown, of_top_items / np.where(total > 0, total, np.nan))


def _items(source: CandidateSource, pool: Pool, lists: PoolLists, is_wanted: np.ndarray) -> pl.DataFrame:
    """Return each item of a wanted pattern, with the number of `lists` that hold it, and `lists_before`.

    The items that a repair shows are those of the plain lists and the newcomers, so only those are looked up.
    """
    k = pool.constraints.k
    plain = PoolLists.plain(pool)
    old_slots = np.flatnonzero(is_wanted.take(plain.pattern))
    is_wanted_now = is_wanted.take(lists.pattern)
    new_slots = np.flatnonzero(is_wanted_now & (lists.column >= k))

    rows = np.concatenate([plain.row.take(old_slots), lists.row.take(new_slots)])
    users = np.concatenate([old_slots, new_slots]) // k
    item_ids, numbers = _numbered(source.item_ids(pool, users=users, rows=rows))
    patterns = np.zeros(len(item_ids), dtype=np.intp)
    patterns[numbers] = np.concatenate([plain.pattern.take(old_slots), lists.pattern.take(new_slots)])
    is_shown = np.zeros(rows.max(initial=0) + 1, dtype=bool)
    is_shown[lists.row.take(np.flatnonzero(is_wanted_now))] = True
    items = {
        "item_id": item_ids,
        "pattern": patterns,
        "lists_before": np.bincount(numbers[: len(old_slots)], minlength=len(item_ids)),
        "lists": np.bincount(numbers[is_shown.take(rows)], minlength=len(item_ids)),
    }
    return pl.DataFrame(items).filter(pl.col("lists_before") + pl.col("lists") > 0)


def _numbered(ids: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """Return distinct ids that include all of these, and the place of each of these among them.

    Small integers are their own places, which spares hashing them.

    >>> distinct, numbers = _numbered(pl.Series([2, 0, 2]))
    >>> distinct.to_list(), numbers.tolist()
    ([0, 1, 2], [2, 0, 2])
    """
    if ids.dtype.is_integer():
        numbers = ids.to_numpy()
        highest = numbers.max(initial=0)
        if numbers.min(initial=0) >= 0 and highest < len(ids):
            return pl.Series(np.arange(highest + 1)).cast(ids.dtype), numbers.astype(np.intp, copy=False)
    distinct = ids.unique()
    positions = pl.Series(np.arange(len(distinct)))
    return distinct, ids.replace_strict(distinct, positions).cast(pl.Int64).to_numpy()
