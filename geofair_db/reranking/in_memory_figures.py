"""Measure lists that are in memory, by counting their slots and taking the counts through the views."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from geofair_db import rank_weights
from geofair_db.errors import InputError
from geofair_db.metrics.selection import CountedLists, Selection
from geofair_db.metrics.views import Views
from geofair_db.policies import audit
from geofair_db.reranking.in_memory_source import InMemorySource


def disparity(
    source: InMemorySource,
    schemes: Sequence[str],
    basis: str | None,
    *,
    per_segment: bool,
    allow_unlabelled: bool,
) -> pl.DataFrame:
    """Return the rows of `disparity`, or of `disparity_by_segment`. No scheme or no basis stands for all."""
    store = source.store
    slots = _slots(source, per_segment=per_segment)
    counted = CountedLists(slots, rank_weights.weights(source.rank_weights, source.k).tolist(), per_segment)
    rows = Views(store, Selection(schemes=schemes, lists=counted)).disparity(
        basis=basis, per_segment=per_segment
    )
    if rows.is_empty():
        raise InputError("There is nothing to measure: no item has a label in these schemes.")
    # One segment without labels is shown as it is. What counts is the share of the whole.
    for scheme, share in _unlabelled_shares(rows, slots, per_segment=per_segment):
        audit.check_labelled(store, None, scheme, share, allow_unlabelled=allow_unlabelled)
    return rows


def _slots(source: InMemorySource, *, per_segment: bool) -> pl.DataFrame:
    """Return a row for each slot of the top k, as `CountedLists` takes them."""
    run = source.rows
    if run.may_repeat:
        places = np.arange(source.k)
        run.refuse_repeats(places, places < run.lengths[:, None])
    items = source.item_numbers()
    users = source.users(per_segment=per_segment)
    user, rank, offsets = run.top(source.k)
    return pl.DataFrame(
        {
            "segment": users.segments.fill_null("").gather(user),
            "profile_id": source.profiles.of_numbers(items.take(offsets)),
            "rank": rank,
            "slots": np.ones(len(user)) if users.traffic is None else users.traffic[user],
        }
    )


def _unlabelled_shares(
    rows: pl.DataFrame, slots: pl.DataFrame, *, per_segment: bool
) -> list[tuple[str, float]]:
    """Return each scheme, with the share of all users' slots that have no label in it."""
    if not per_segment:
        rows = rows.with_columns(segment=pl.lit(""))
    sizes = slots.group_by("segment").agg(pl.sum("slots"))
    by_segment = rows.unique(["scheme", "segment"]).join(sizes, on="segment")
    share = (pl.col("unknown_share") * pl.col("slots")).sum() / sizes["slots"].sum()
    return by_segment.group_by("scheme").agg(share.round(12)).sort("scheme").rows()
