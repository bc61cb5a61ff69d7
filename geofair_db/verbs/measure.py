"""Read the disparity of runs from the views."""

import dataclasses
from collections.abc import Sequence
from datetime import date

import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import figures, ndcg
from geofair_db.metrics.periods import Period
from geofair_db.policies import audit
from geofair_db.report import terminal_tables
from geofair_db.result_frame import ResultFrame
from geofair_db.store import runs, split, weights
from geofair_db.store.store import Store
from geofair_db.text import quoted

SCHEME_ORDER = {"majority": 0, "continent": 1, "country": 3}


def measure(
    store: Store,
    run: str | None = None,
    *,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    per_segment: bool = False,
    margins: bool = False,
    by: str | Sequence[str] | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    surface: str | None = None,
    allow_unlabelled: bool = False,
) -> pl.DataFrame:
    """Show how far each group's visibility and exposure are from its target.

    Returns the rows of `disparity` or `disparity_by_segment`, for every run, scheme and basis unless some are
    named. With a test split they also carry the NDCG of the run or segment and, for a re-ranked run, its
    change. `margins` adds half the width of each share's 95% interval. A log can be cut `by` day, week or
    month and by surface, or narrowed to one `surface` and to the days from `since` to the one before `until`.
    """
    period = Period.of(since, until, surface, by)
    schemes = [scheme] if isinstance(scheme, str) else list(scheme or [])
    with store.reading():
        chosen = [runs.find(store, run, allow_log=True)] if run is not None else runs.every(store)
        if run is None and period:
            chosen = [made for made in chosen if made.kind == "served"]
        served = any(made.kind == "served" for made in chosen)
        for name in schemes if schemes else (None,):
            audit.check_request(store, name, basis, per_segment=per_segment, served=served)
        if not chosen:
            verb = "a log with load-log" if period else "a run with load-candidates"
            raise InputError(f"There is nothing to measure. Load {verb}, and labels for its items.")
        for made in chosen:
            period.check(store, made)
            if per_segment:
                weights.check_segments(store, made)
        rows = figures.disparity(
            store,
            chosen,
            schemes=schemes,
            basis=basis,
            per_segment=per_segment,
            period=period,
            margins=margins,
        )
        if not rows.height:
            why = (
                f"Log {quoted(chosen[0].run)} has no impressions {period}." if str(period) else "Load labels."
            )
            raise InputError(f"There is nothing to measure. {why}")
        _check_labelled(store, rows, period, allow_unlabelled)
        if ndcg.has_test_ratings(store) and any(made.kind != "served" for made in chosen):
            rows = _with_ndcg(store, rows, run)
        withheld = pl.col("run").is_in(split.outdated(store)) & (pl.col("basis") == "ratings")
        if rows.filter(withheld).height:
            rows = rows.with_columns(gaps_withheld=pl.when(withheld).then(pl.lit(split.OUTDATED)))
    return in_reading_order(rows)


def in_reading_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort rows of disparity: coarse schemes first, and in each the groups with the highest targets."""
    scheme_order = pl.col("scheme").replace_strict(SCHEME_ORDER, default=2)
    cuts = [column for column in ("segment", "surface", "period") if column in rows]
    keys = [
        "run",
        scheme_order,
        "scheme",
        "basis",
        *cuts,
        -pl.col("min_share"),
        "group_name",
    ]
    return ResultFrame.of(rows.sort(keys, nulls_last=True), terminal_tables.of_disparity)


def _with_ndcg(store: Store, rows: pl.DataFrame, run: str | None) -> pl.DataFrame:
    """Add each run's NDCG or, to the rows of a segment, that of its own users."""
    scores = ndcg.effectiveness(store, ndcg.stored_changes(store, run), run)
    scored, reasons = scores.filter(pl.col("withheld").is_null()), dict(scores["run", "withheld"].rows())
    keys = [key for key in ("run", "segment") if key in rows]
    if "segment" in keys:
        scored = ndcg.by_segment(store, run).join(scored, on="run", how="semi")
    reason = pl.col("run").replace_strict(reasons, default="it is a log", return_dtype=pl.String)
    return rows.join(scored.select(*keys, "^ndcg.*$"), on=keys, how="left").with_columns(
        ndcg_withheld=pl.when(pl.col("ndcg").is_null()).then(
            reason.fill_null("no user has a relevant test item")
        )
    )


def _check_labelled(store: Store, rows: pl.DataFrame, period: Period, allow_unlabelled: bool) -> None:
    """One segment or day without labels is shown as it is. What counts is the share of the whole."""
    doubtful = rows.filter(pl.col("unknown_share") > audit.MOST_UNLABELLED).select("run", "scheme").unique()
    for name, scheme in doubtful.sort("run", "scheme").iter_rows():
        made = runs.find(store, name, allow_log=True)
        whole = figures.disparity(store, [made], schemes=[scheme], period=dataclasses.replace(period, by=()))
        audit.check_labelled(
            store, made, scheme, whole["unknown_share"][0], allow_unlabelled=allow_unlabelled
        )
