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

# Coarse schemes come first. The user's own are likely to lie between continents and countries.
SCHEME_ORDER = {"majority": 0, "continent": 1, "country": 3}
OWN_SCHEME_ORDER = 2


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
        chosen = _chosen_runs(store, run, period)
        _check_request(store, chosen, schemes, basis, period, per_segment=per_segment)
        rows = figures.disparity(
            store,
            chosen,
            schemes=schemes,
            basis=basis,
            per_segment=per_segment,
            period=period,
            margins=margins,
        )
        if rows.is_empty():
            why = "Load labels."
            if str(period):
                why = f"Log {quoted(chosen[0].run)} has no impressions {period}."
            raise InputError(f"There is nothing to measure. {why}")
        _check_labelled(store, rows, period, allow_unlabelled)
        if ndcg.has_test_ratings(store) and any(each.kind != "served" for each in chosen):
            rows = _with_ndcg(store, rows, run)
        withheld = pl.col("run").is_in(split.outdated(store)) & (pl.col("basis") == "ratings")
        if rows.filter(withheld).height:
            rows = rows.with_columns(gaps_withheld=pl.when(withheld).then(pl.lit(split.OUTDATED)))
    return in_reading_order(rows)


def in_reading_order(rows: pl.DataFrame) -> ResultFrame:
    """Sort rows of disparity: coarse schemes first, and in each the groups with the highest targets."""
    scheme_order = pl.col("scheme").replace_strict(SCHEME_ORDER, default=OWN_SCHEME_ORDER)
    breakdown = [column for column in ("segment", "surface", "period") if column in rows]
    keys = ["run", scheme_order, "scheme", "basis", *breakdown, -pl.col("min_share"), "group_name"]
    return ResultFrame.of(rows.sort(keys, nulls_last=True), terminal_tables.of_disparity)


def _chosen_runs(store: Store, run: str | None, period: Period) -> list[runs.Run]:
    """Return the named run, or else every run. Only logs have periods."""
    if run is not None:
        return [runs.find(store, run, allow_log=True)]
    return [each for each in runs.every(store) if each.kind == "served" or not period]


def _check_request(
    store: Store,
    chosen: list[runs.Run],
    schemes: list[str],
    basis: str | None,
    period: Period,
    *,
    per_segment: bool,
) -> None:
    """Refuse a scheme, basis, period or segments that the store or one of the runs lacks."""
    has_log = any(run.kind == "served" for run in chosen)
    for scheme in schemes if schemes else (None,):
        audit.check_request(store, scheme, basis, per_segment=per_segment, served=has_log)
    if not chosen:
        missing = "a log with load-log" if period else "a run with load-candidates"
        raise InputError(f"There is nothing to measure. Load {missing}, and labels for its items.")
    for run in chosen:
        period.check(store, run)
        if per_segment:
            weights.check_segments(store, run)


def _with_ndcg(store: Store, rows: pl.DataFrame, run: str | None) -> pl.DataFrame:
    """Add each run's NDCG or, to the rows of a segment, that of its own users."""
    scores = ndcg.effectiveness(store, ndcg.stored_changes(store, run), run)
    scored = scores.filter(pl.col("withheld").is_null())
    reasons = dict(scores["run", "withheld"].rows())
    keys = [key for key in ("run", "segment") if key in rows]
    if "segment" in keys:
        scored = ndcg.by_segment(store, run).join(scored, on="run", how="semi")
    reason = pl.col("run").replace_strict(reasons, default="it is a log", return_dtype=pl.String)
    reason = reason.fill_null("no user has a relevant test item")
    rows = rows.join(scored.select(*keys, "^ndcg.*$"), on=keys, how="left")
    return rows.with_columns(ndcg_withheld=pl.when(pl.col("ndcg").is_null()).then(reason))


def _check_labelled(store: Store, rows: pl.DataFrame, period: Period, allow_unlabelled: bool) -> None:
    """Refuse a run with too few labelled slots in the whole period. One such segment or day is shown."""
    doubtful = rows.filter(pl.col("unknown_share") > audit.MOST_UNLABELLED).select("run", "scheme").unique()
    for name, scheme in doubtful.sort("run", "scheme").iter_rows():
        run = runs.find(store, name, allow_log=True)
        whole = figures.disparity(store, [run], schemes=[scheme], period=dataclasses.replace(period, by=()))
        audit.check_labelled(store, run, scheme, whole["unknown_share"][0], allow_unlabelled=allow_unlabelled)
