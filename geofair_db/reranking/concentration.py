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

    items = _items(source, pool, lists, pool.members.by_pattern(is_boosted) > 0)
    item, group, weight = pool.members.entries(items["pattern"].to_numpy())
    memberships = items[item].hstack(groups[group]).with_columns(weight=weight).filter(is_boosted[group])

    # Sorting makes the sums, and the choice between two items that tie, the same in every run.
    most_shown_first = memberships.lazy().sort("lists", "item_id", descending=[True, False])
    slots_before = pl.col("lists_before") * pl.col("weight")
    slots = pl.col("lists") * pl.col("weight")
    by_group = most_shown_first.group_by("scheme", "group_name").agg(
        slots_before=slots_before.sum(),
        slots=slots.sum(),
        items_shown_before=(slots_before > 0).sum().cast(pl.Int64),
        items_shown=(slots > 0).sum().cast(pl.Int64),
        concentration_before=_concentration(slots_before),
        concentration=_concentration(slots),
        top_item_id=pl.first("item_id"),
        top_item_reach=pl.first("lists") / len(pool.score),
    )
    return by_group.sort(pl.col("slots_before") - pl.col("slots"), "scheme", "group_name").collect()


def _concentration(slots: pl.Expr) -> pl.Expr:
    """Return the share of a group's slots that its largest items hold, or null if it has no slots."""
    return (slots.sort(descending=True).head(TOP_ITEMS).sum() / slots.sum()).fill_nan(None)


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
    places = pl.Series(np.arange(len(distinct)))
    return distinct, ids.replace_strict(distinct, places).cast(pl.Int64).to_numpy()
