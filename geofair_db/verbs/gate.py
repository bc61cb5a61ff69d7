"""Check a run against a tolerance, for schedulers and CI."""

from collections.abc import Sequence
from datetime import date
from numbers import Integral
from typing import Literal

import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import figures, gate_users
from geofair_db.metrics.periods import Period
from geofair_db.metrics.verdict import UNCHECKED, Verdict
from geofair_db.policies import audit, grouping, policy_options, reranks
from geofair_db.policies.policy import Policy, named
from geofair_db.solver.limits import ROUNDING
from geofair_db.store import runs, split, weights
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted

MEASURES = ("visibility", "exposure")
MAX_UNLABELLED = 0.1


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
    max_user_loss: float | None = None,
    min_users: int | None = None,
    max_unlabelled: float | None = None,
    allow_unlabelled: bool = False,
) -> Verdict:
    """Check that each group is within a tolerance of its target: exit 0 if so, 1 if not, 2 if unknown.

    The scheme, basis and segments default to those that the run was made for, otherwise to `majority`,
    `items` and all users. A basis of your own brings its schemes.
    Both gaps are checked, whichever passes made the run, unless `only` names one.
    Of a log, it checks one `surface` or all, from the day `since` to the day before `until`.
    It cannot check if over `max_unlabelled` of the slots, a tenth by default, have no label.
    The verdict is true if it passed. What cannot be checked raises, since it has neither passed nor failed.
    """
    segments = [segment] if isinstance(segment, str) else list(segment or [])
    _check_limit("--tolerance", tolerance)
    if allow_unlabelled and max_unlabelled not in (None, 1):
        raise InputError("--allow-unlabelled is --max-unlabelled 1. Leave one out.")
    limits = {
        "max-ndcg-drop": max_ndcg_drop,
        "max-user-loss": max_user_loss,
        "max-unlabelled": max_unlabelled,
    }
    for option, limit in limits.items():
        if limit is not None:
            _check_limit(f"--{option}", limit)
    if min_users is not None and (
        isinstance(min_users, bool) or not isinstance(min_users, Integral) or min_users < 0
    ):
        raise InputError(f"--min-users is a whole number from 0, not {quoted(min_users)}.")
    most_unlabelled = 1 if allow_unlabelled else MAX_UNLABELLED if max_unlabelled is None else max_unlabelled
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
        _check_figures(store, found, policy, rows, measures, most_unlabelled)
        coproductions = grouping.read_groups(store, policy.schemes)[1]
        users = gate_users.count(store, found, period, segments)
        if users is None and min_users is not None:
            raise InputError(f"Log {quoted(run)} names no user to count. {UNCHECKED}")
        loss = None if max_user_loss is None else gate_users.worst_loss(store, found, segments)
        change = None if max_ndcg_drop is None else gate_users.ndcg_change(store, found, segments)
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
        users=users,
        min_users=None if min_users is None else int(min_users),
        max_unlabelled=float(most_unlabelled),
        worst_user_loss=loss,
        max_user_loss=None if max_user_loss is None else float(max_user_loss),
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
        where {policy_options.among(policy.schemes)} and basis = ? and segment {with_users}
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
    most_unlabelled: float,
) -> None:
    if blank_schemes := tuple(sorted(set(policy.schemes) - set(rows["scheme"]))):
        raise InputError(f"Run {quoted(run.run)} has no figures in {named(blank_schemes)}. {UNCHECKED}")
    worst = rows.sort("unknown_share", descending=True, maintain_order=True).row(0, named=True)
    try:
        audit.check_labelled(
            store,
            run,
            worst["scheme"],
            worst["unknown_share"],
            allow_unlabelled=False,
            most=most_unlabelled,
            way_out=f"label the items, or raise --max-unlabelled from {most_unlabelled:g}",
        )
    except InputError as error:
        where = "" if worst["segment"] is None else f"In segment {quoted(worst['segment'])}: "
        raise InputError(f"{where}{error.message} {UNCHECKED}") from error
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
