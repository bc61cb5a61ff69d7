"""Read what the internal views derive from the labels: segments, target ranges and the items on offer.

Loads, policies and recommenders ask here, so that they need not know those views. Figures about lists come
from metrics/views.py.
"""

from collections.abc import Sequence

import polars as pl

from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.store.sqltext import literal, one_of
from geofair_db.store.store import Store

_RANGE_COLUMNS = pl.Schema(
    {
        "segment": pl.String,
        "scheme": pl.String,
        "group_name": pl.String,
        "min_share": pl.Float64,
        "max_share": pl.Float64,
    }
)


def segments(store: Store) -> list[str]:
    """Return the segments that users or impressions have, in order. If there are any, `unassigned` is one."""
    rows = store.rows(f"select segment from {store.view('geofair_populations')} where not pooled order by 1")
    return [segment for (segment,) in rows]


def target_ranges(store: Store, schemes: Sequence[str], basis: str, *, per_segment: bool) -> pl.DataFrame:
    """Return the lowest and highest share of each segment and group. The segment is '' when pooled."""
    if basis in BUILT_IN_BASES:  # The simpler view takes half the time to plan.
        limits = f"share, share from {store.view('geofair_basis_shares')}"
    else:
        limits = f"min_share, max_share from {store.view('geofair_target_ranges')}"
    # As rows, since a frame would have the view planned twice.
    rows = store.rows(
        f"""
        select segment, scheme, group_name, {limits}
        where {one_of("scheme", schemes)} and basis = {literal(basis)} and pooled = {not per_segment}
        """
    )
    return pl.DataFrame(rows, _RANGE_COLUMNS, orient="row")


def labels_id(store: Store, schemes: Sequence[str], *, per_segment: bool) -> str:
    """Return the fingerprint of today's memberships in these schemes, and if asked of the segments."""
    return store.value(
        f"select string_agg(labels_id, ' ' order by scheme) from {store.view('geofair_label_ids')} "
        f"where {one_of('scheme', schemes)} and per_segment = {per_segment}"
    )


def items_on_offer(store: Store) -> pl.DataFrame:
    """Return a row for each segment and item_id that it offers."""
    return store.frame(
        f"select segment, item_id from {store.view('geofair_segment_partitions')} "
        f"inner join {store.view('geofair_availability')} using (partition_name)"
    )
