"""Read the figures of the views for whole runs, or for a period of a log."""

from collections.abc import Sequence

import polars as pl

from geofair_db.metrics.periods import Period
from geofair_db.metrics.views import rebuilt
from geofair_db.store.runs import Run
from geofair_db.store.sqltext import literal
from geofair_db.store.store import Store

WHOLE = Period()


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
    """Return the columns of `disparity` or `disparity_by_segment`, for these schemes or all, in no order.

    A period that is cut adds `period` or `surface`, a log with clicks `click_share`, and `margins` two more.
    """
    where = _where(runs, schemes, per_segment, period)
    steps = period.steps(store, runs)
    steps |= (
        {"geofair_margin_observations": f"select * from geofair_observations where {where}"}
        if margins
        else {}
    )
    columns = [
        "run",
        *['"day" as period'] * bool(period.unit),
        *["surface"] * ("surface" in period.by),
        *["segment"] * per_segment,
        *("scheme", "basis", "group_name", "representation"),
        *("visibility", *["visibility_margin"] * margins, "disparate_visibility"),
        *("exposure", *["exposure_margin"] * margins, "disparate_exposure"),
        *("click_share", "min_share", "max_share", "k", "coproductions", "unknown_share"),
    ]
    source = rebuilt(store, "geofair_gaps_with_margins" if margins else "geofair_gaps", steps)
    where += "" if basis is None else f" and basis = {literal(basis)}"
    rows = store.frame(f"select {', '.join(columns)} from {source} where {where}")
    return rows if rows["click_share"].count() else rows.drop("click_share")


def served(
    store: Store, log: Run, period: Period, *, schemes: Sequence[str] = (), per_segment: bool = False
) -> pl.DataFrame:
    """Return what a log showed in a period: one row per segment, scheme and group, `unknown` included.

    The segment is null when pooled. Beside each group's slots and exposure, in the log's rank weights, stand
    all_slots, all_exposure, labelled_slots and labelled_exposure. Without impressions there are no rows.
    """
    period.check(store, log)
    return store.frame(
        f"""
        select
            nullif(segment, '') as segment, scheme, group_name, slots, exposure,
            all_slots, all_exposure, labelled_slots, labelled_exposure
        from {rebuilt(store, "geofair_group_totals", period.steps(store, [log]))}
        where all_slots > 0 and {_where([log], schemes, per_segment, period)}
        order by segment, scheme, group_name
        """
    )


def _where(runs: Sequence[Run], schemes: Sequence[str], per_segment: bool, period: Period) -> str:
    where = f"granularity = '{period.granularity}' and pooled = {not per_segment}"
    for column, names in (("run", [run.run for run in runs]), ("scheme", schemes)):
        where += f" and {column} in ({', '.join(map(literal, names))})" if names else ""
    return where
