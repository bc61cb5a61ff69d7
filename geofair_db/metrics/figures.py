"""Read the figures of stored runs, whole or for a period of a log."""

from collections.abc import Sequence

import polars as pl

from geofair_db.metrics.periods import WHOLE, Period
from geofair_db.metrics.selection import Selection
from geofair_db.metrics.views import Views
from geofair_db.store.runs import Run
from geofair_db.store.store import Store


def disparity(
    store: Store,
    runs: Sequence[Run],
    *,
    schemes: Sequence[str] = (),
    basis: str | None = None,
    per_segment: bool = False,
    period: Period = WHOLE,
    margins: bool = False,
) -> pl.DataFrame:
    """Return the rows of `Views.disparity` for these runs, in these schemes or all."""
    views = Views(store, Selection(runs, schemes, period))
    return views.disparity(basis=basis, per_segment=per_segment, margins=margins)


def served(
    store: Store, log: Run, period: Period, *, schemes: Sequence[str] = (), per_segment: bool = False
) -> pl.DataFrame:
    """Return what a log showed in a period: one row per segment, scheme and group, `unknown` included.

    The segment is null when pooled. Beside each group's slots and exposure, in the log's rank weights, stand
    all_slots, all_exposure, labelled_slots and labelled_exposure. Without impressions there are no rows.
    """
    period.check(store, log)
    return Views(store, Selection([log], schemes, period)).group_totals(per_segment=per_segment)
