"""Check a run against a tolerance, for schedulers and CI."""

import math
from collections.abc import Sequence
from datetime import date
from typing import Literal

import polars as pl

from geofair_db.errors import InputError
from geofair_db.pricing.limits import ROUNDING
from geofair_db.pricing.policy import Policy, named
from geofair_db.store import audit, figures, ndcg, policies, reranks, runs, split, weights
from geofair_db.store.periods import Period
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted
from geofair_db.verbs.gate_verdict import Verdict

MEASURES = ("visibility", "exposure")
UNCHECKED = "The gate could not check."


def gate(
    store: Store,
    run: str,
    *,
    tolerance: float,
    scheme: str | Sequence[str] | None = None,
    basis: str | None = None,
    per_segment: bool | None = None,
    segment: str | Sequence[str] | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    surface: str | None = None,
    only: Literal["visibility", "exposure"] | None = None,
    max_ndcg_drop: float | None = None,
    allow_unlabelled: bool = False,
) -> Verdict:
    """Check that each group is within a tolerance of its target: exit 0 if so, 1 if not, 2 if unknown.

    The scheme, basis and segments default to those that the run was made for, otherwise to `majority`,
    `items` and all users. A basis of your own brings its schemes.
    Both gaps are checked, whichever passes made the run, unless `only` names one.
    Of a log, it checks one `surface` or all, from the day `since` to the day before `until`.
    The verdict is true if it passed. What cannot be checked raises, since it has neither passed nor failed.
    """
    segments = [segment] if isinstance(segment, str) else list(segment or [])
    _check_limit("--tolerance", tolerance)
    if max_ndcg_drop is not None:
        _check_limit("--max-ndcg-drop", max_ndcg_drop)
    if only not in (None, *MEASURES):
        raise InputError(f"--only is visibility or exposure, not {quoted(only)}.")
    if segments and per_segment is False:
        raise InputError("--segment and --no-per-segment contradict each other. Leave one out.")
    measures = MEASURES if only is None else (only,)
    period = Period.of(since, until, surface)
    with store.reading():
        found = runs.find(store, run, allow_log=True)
        period.check(store, found)
        asked = {"scheme": scheme, "basis": basis, "per_segment": True if segments else per_segment}
        policy = reranks.policy_for(store, found, asked)
        per_segment = policy.per_segment
        audit.check_policy(store, policy, served=found.kind == "served")
        rows = _figures(store, found, policy, period)
        if period and not rows.height:
            raise InputError(f"Log {quoted(run)} has no impressions {period}. {UNCHECKED}")
        if per_segment:
            if not segments:
                weights.check_segments(store, found)
            _check_segments(rows, found, segments or _segments_with_targets(store, found, policy))
            rows = rows.filter(pl.col("segment").is_in(segments)) if segments else rows
        _check_figures(store, found, policy, rows, measures, allow_unlabelled=allow_unlabelled)
        coproductions = policies.read_groups(store, policy.schemes)[1]
        change = None if max_ndcg_drop is None else _ndcg_change(store, found)
    within = pl.all_horizontal(pl.col(f"disparate_{name}").abs() <= tolerance + ROUNDING for name in measures)
    return Verdict(
        run=run,
        scheme=policy.scheme,
        basis=policy.basis,
        coproductions=coproductions,
        per_segment=per_segment,
        since=period.since,
        until=period.until,
        surface=period.surface,
        tolerance=float(tolerance),
        checked=measures,
        groups=rows.with_columns(passed=within),
        ndcg=change,
        max_ndcg_drop=None if max_ndcg_drop is None else float(max_ndcg_drop),
    )


def _check_limit(option: str, limit: float) -> None:
    if isinstance(limit, bool | str) or limit is None or not 0 <= limit <= 1:
        raise InputError(
            f"{option} is a number from 0 to 1, such as 0.01 for one point, not {quoted(limit)}."
        )


def _figures(store: Store, run: runs.Run, policy: Policy, period: Period) -> pl.DataFrame:
    rows = figures.disparity(
        store,
        [run],
        schemes=policy.schemes,
        basis=policy.basis,
        per_segment=policy.per_segment,
        period=period,
    )
    segment = "segment" if policy.per_segment else pl.lit(None, pl.String).alias("segment")
    shown = ("min_share", "max_share", "visibility", "disparate_visibility", "exposure", "disparate_exposure")
    return rows.select(segment, "scheme", "group_name", *shown, "unknown_share").sort(
        "segment", "scheme", "group_name"
    )


def _segments_with_targets(store: Store, run: runs.Run, policy: Policy) -> list[str]:
    """A log names its own segments, so one that it spells otherwise must not pass as having no users."""
    with_users = (
        "is not null" if run.kind == "served" else f"in (select segment from {store.ns}.geofair_segments)"
    )
    rows = store.rows(
        f"""
        select distinct segment from {store.ns}.geofair_own_targets
        where {policies.among(policy.schemes)} and basis = ? and segment {with_users}
        """,
        [policy.basis],
    )
    return [name for (name,) in rows]


def _check_segments(rows: pl.DataFrame, run: runs.Run, wanted: list[str]) -> None:
    """A market that dropped out of tonight's lists has no rows, and must not pass for lack of them."""
    if missing := sorted(set(wanted) - set(rows["segment"])):
        what = "impressions" if run.kind == "served" else "lists"
        raise InputError(
            f"Run {quoted(run.run)} has no {what} in {counted(len(missing), 'segment')} "
            f"(first: {quoted(missing[0])}). Name the segments to check with --segment. {UNCHECKED}"
        )


def _check_figures(
    store: Store,
    run: runs.Run,
    policy: Policy,
    rows: pl.DataFrame,
    measures: Sequence[str],
    *,
    allow_unlabelled: bool,
) -> None:
    if blank_schemes := tuple(sorted(set(policy.schemes) - set(rows["scheme"]))):
        raise InputError(f"Run {quoted(run.run)} has no figures in {named(blank_schemes)}. {UNCHECKED}")
    worst = rows.sort("unknown_share", descending=True, maintain_order=True).row(0, named=True)
    try:
        audit.check_labelled(
            store, run, worst["scheme"], worst["unknown_share"], allow_unlabelled=allow_unlabelled
        )
    except InputError as error:
        where = "" if worst["segment"] is None else f"In segment {quoted(worst['segment'])}: "
        raise InputError(f"{where}{error} {UNCHECKED}") from error
    if policy.basis == "ratings" and run.run in split.outdated(store):
        raise InputError(
            f'Run {quoted(run.run)} was {split.OUTDATED}, and has no gaps on the basis "ratings". '
            f"Make it again, or choose another basis. {UNCHECKED}"
        )
    known = pl.all_horizontal(pl.col(f"disparate_{name}").is_finite().fill_null(False) for name in measures)
    if (blank := rows.filter(~known)).height:
        segment, group = blank.select("segment", "group_name").row(0)
        where = "" if segment is None else f" in segment {quoted(segment)}"
        raise InputError(
            f"Run {quoted(run.run)} has no figure for {counted(blank.height, 'group')} "
            f"(first: {quoted(group)}{where}), since the basis counts no labelled item or rating there. "
            f"Load those, or choose another basis. {UNCHECKED}"
        )


def _ndcg_change(store: Store, run: runs.Run) -> ndcg.NdcgChange:
    reason = ndcg.withheld(store, run) if run.kind == "reranked" else "it was not made by rerank"
    change = None if reason else ndcg.stored_changes(store, run.run).get(run.run)
    if change is None or not math.isfinite(change.change):
        raise InputError(
            f"The fall in NDCG of run {quoted(run.run)} is not known: "
            f"{reason or 'no user has a relevant test item'}. {UNCHECKED}"
        )
    return change
