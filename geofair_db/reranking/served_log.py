"""Read what a log has served under a policy, for make-up, and say what of it could not be checked."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from geofair_db.errors import InputError
from geofair_db.metrics import figures
from geofair_db.metrics.periods import Period
from geofair_db.policies import grouping
from geofair_db.reranking.preparing import Prepared
from geofair_db.solver.limits import SLOTS, Tally
from geofair_db.store import runs
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.store import Store
from geofair_db.text import listed, quoted

ONE_DAY = timedelta(days=1)


@dataclass(frozen=True, kw_only=True)
class ServedLog:
    """A period of a log, counted by the segments and groups of the run that is to make up for it."""

    tally: Tally
    impressions: float
    # By segment and group: whether the log has a figure for that rule which can be trusted.
    checked: np.ndarray
    # Whether every rule was checked, on every day.
    is_complete: bool
    # Sentences on what the log covers, and on what it lacks.
    notes: tuple[str, ...]


def read(store: Store, name: str, period: Period, prepared: Prepared) -> ServedLog:
    """Return a period of a log, or refuse one that make-up must not act on."""
    policy = prepared.policy
    limits = prepared.limits
    today = runs.now().date()
    log = _find(store, name, policy.rank_weights)
    _refuse_future(period, today)
    rows = figures.served(store, log, period, schemes=policy.schemes, per_segment=policy.per_segment)
    _refuse_foreign_segments(name, set(rows["segment"]), prepared)
    tally = grouping.as_tally(policy, rows, limits.segments, limits.groups)
    impressions = float(tally.totals[SLOTS].sum())
    checked = np.broadcast_to(tally.totals[SLOTS, :, None] > 0, limits.free.shape)
    notes = []
    if not impressions:
        _refuse_silence(name, period, today)
        notes.append(f"Log {quoted(name)} has no impressions {period} yet, so no limit was shifted.")
    elif not checked.all():
        empty = [str(each) for each, row in zip(limits.segments, checked, strict=True) if not row.any()]
        notes.append(f"Not checked, since the log has no impressions there: segments {listed(empty)}.")
    return ServedLog(
        tally=tally,
        impressions=impressions,
        checked=checked,
        is_complete=bool(checked.all()),
        notes=tuple(notes),
    )


def _find(store: Store, name: str, rank_weights: str) -> runs.Run:
    log = runs.find(store, name, allow_log=True)
    if log.kind != "served":
        raise InputError(f"--make-up names a log from load-log, and run {quoted(name)} is none.")
    if log.rank_weights != rank_weights:
        raise InputError(
            f"Log {quoted(name)} has the rank weights {quoted(log.rank_weights)}, and the candidates "
            f"{quoted(rank_weights)}. Load both with the same, so that their exposure adds up."
        )
    return log


def _refuse_future(period: Period, today: date) -> None:
    """Tomorrow is allowed, since prices are often fitted on the evening before they are served."""
    if period.since is not None and period.since > today + ONE_DAY:
        raise InputError(
            f"The period starts on {period.since}, which is after tomorrow: today is {today} in UTC. "
            "Correct --since."
        )


def _refuse_silence(name: str, period: Period, today: date) -> None:
    """A period may be empty only just after it began, when its first day may not have been loaded yet."""
    if period.since is None or period.since < today - ONE_DAY:
        when = f" {period}" if period else ""
        raise InputError(
            f"Log {quoted(name)} has no impressions{when}, so the pipeline that loads it has probably "
            "stopped. Load the missing days, or leave out --make-up to meet the policy's own limits."
        )


def _refuse_foreign_segments(name: str, served_segments: set[str | None], prepared: Prepared) -> None:
    """Refuse impressions in a segment that the new lists do not have, since they could not repay those."""
    foreign = sorted(map(str, served_segments - set(prepared.limits.segments)))
    run = quoted(prepared.parent.run)
    if UNASSIGNED in foreign:
        raise InputError(
            f"Log {quoted(name)} has impressions with no segment, and every user of run {run} has one, so "
            "make-up cannot tell whose debt they are. Load the log with a column of segments, give its users "
            "their segments with load-segments, or add the candidates of users who have none."
        )
    if foreign:
        raise InputError(
            f"Log {quoted(name)} has impressions in segment {quoted(foreign[0])}, and run {run} has no user "
            "there. Load candidates for every segment."
        )
