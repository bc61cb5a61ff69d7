"""Read the verdict on a log for make-up, and say what of the log it could not check."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from geofair_db.errors import InputError
from geofair_db.metrics import figures
from geofair_db.metrics.days import ONE_DAY
from geofair_db.metrics.periods import Period
from geofair_db.metrics.scope import Scope
from geofair_db.metrics.verdict import NOT_CHECKED, PolicyVerdict, judge
from geofair_db.policies import audit, grouping
from geofair_db.reranking.preparing import Prepared
from geofair_db.solver.limits import Tally
from geofair_db.store import runs
from geofair_db.store.labels import UNASSIGNED
from geofair_db.store.store import Store
from geofair_db.text import counted, listed, quoted


@dataclass(frozen=True, kw_only=True)
class ServedLog:
    """A period of a log, counted by the segments and groups of the run that is to make up for it."""

    verdict: PolicyVerdict
    tally: Tally
    # By segment and group: whether the verdict could check that rule. Only those rules are made up for.
    checked: np.ndarray
    today: date

    @property
    def impressions(self) -> int:
        return self.verdict.coverage.impressions or 0

    @property
    def has_just_begun(self) -> bool:
        """Whether the period began so lately that its first day may not have been loaded yet."""
        since = self.verdict.scope.period.since
        return since is not None and since >= self.today - ONE_DAY

    def coverage_notes(self) -> list[str]:
        """Return sentences on how much of the log was read, and on the rules and days that it lacks."""
        log = f"Log {quoted(self.verdict.run.run)}"
        coverage = self.verdict.coverage
        if not self.impressions or coverage.days is None:
            return [f"{log} has no impressions {self.verdict.scope.period} yet, so no limit was shifted."]
        days = coverage.days
        notes = [
            f"{log} has {counted(self.impressions, 'impression')} on {days.with_data:,} of the "
            f"{counted(days.asked, 'day')} of the period {days}."
        ]
        # That the period has not ended goes without saying in make-up.
        notes += replace(self.verdict, coverage=replace(coverage, ended=True)).qualifications
        if self._days_since_the_log_ends:
            missing = counted(self._days_since_the_log_ends, "day")
            notes.append(f"The log ends on {days.last}, and lacks the {missing} from then until today.")
        return notes

    def unchecked_notes(self) -> list[str]:
        """Return a sentence for each reason why some rules could not be checked."""
        if not self.impressions:
            return []
        unchecked = self.verdict.covered.filter(status=NOT_CHECKED)
        notes = []
        for (reason,), rules in unchecked.group_by("reason", maintain_order=True):
            segments = rules["segment"].drop_nulls().unique().sort().to_list()
            where = f" in {listed(segments)}" if segments else ""
            groups = listed(rules["group_name"].unique().sort().to_list())
            notes.append(f"Not checked, and not made up for: the rules for {groups}{where}, since {reason}.")
        return notes

    def no_debt_note(self) -> str:
        """Return what may be said of a log that has impressions, and in which no debt was found."""
        verdict = self.verdict
        if verdict.status == NOT_CHECKED or verdict.narrowed or verdict.absent_segments:
            return "No limit was shifted, but what was not checked may hold a debt."
        if verdict.partial or self._days_since_the_log_ends:
            return "On the days that it has, the log is within every limit: nothing to make up for."
        return "The log is within every limit: nothing to make up for."

    @property
    def _days_since_the_log_ends(self) -> int:
        """The whole days between the log's last and today. The verdict's own period stops at the former."""
        days = self.verdict.coverage.days
        return max((self.today - days.last).days - 1, 0) if days else 0


def read(store: Store, name: str, period: Period, prepared: Prepared, *, allow_unlabelled: bool) -> ServedLog:
    """Return a period of a log, or refuse one that make-up must not act on."""
    policy = prepared.policy
    limits = prepared.limits
    today = runs.now().date()
    log = _find(store, name, policy.rank_weights)
    _refuse_future(period, today)
    # The verdict has shares. The amounts behind them say how much the remaining impressions can weigh.
    amounts = figures.served(store, log, period, schemes=policy.schemes, per_segment=policy.per_segment)
    _refuse_foreign_segments(name, set(amounts["segment"]), prepared)
    verdict = judge(
        store,
        log,
        Scope(policy=policy, measures=policy.measures, period=period),
        tolerance=policy.tolerance,
        # The days that are there still show a debt, so missing ones are named and stop nothing.
        max_missing_days=1,
        # A log needs as many labels as the candidates do.
        max_unlabelled=1 if allow_unlabelled else audit.MOST_UNLABELLED,
    )
    rules = verdict.covered.with_columns(checked=(pl.col("status") != NOT_CHECKED).cast(pl.Float64))
    (checked,) = grouping.as_arrays(rules, limits.segments, limits.groups, "checked")
    served = ServedLog(
        verdict=verdict,
        tally=grouping.as_tally(policy, amounts, limits.segments, limits.groups),
        checked=checked == 1,
        today=today,
    )
    if not served.impressions and not served.has_just_begun:
        when = f" {period}" if period else ""
        raise InputError(
            f"Log {quoted(name)} has no impressions{when}, so the pipeline that loads it has probably "
            "stopped. Load the missing days, or leave out --make-up to meet the policy's own limits."
        )
    return served


def _find(store: Store, name: str, rank_weights: str) -> runs.Run:
    log = runs.find(store, name, allow_log=True)
    if log.kind != "served":
        raise InputError(f"--make-up needs a log from load-log, and run {quoted(name)} is not a log.")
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


def _refuse_foreign_segments(name: str, served_segments: set[str | None], prepared: Prepared) -> None:
    """Refuse impressions in a segment that the new lists do not have, since they could not repay those."""
    foreign = sorted(map(str, served_segments - set(prepared.limits.segments)))
    run = quoted(prepared.parent.run)
    if UNASSIGNED in foreign:
        raise InputError(
            f"Log {quoted(name)} has impressions with no segment, and every user of run {run} has one, so "
            "make-up cannot tell which segment they count for. Load the log with a column of segments, "
            "give its users their segments with load-segments, or add the candidates of users who have none."
        )
    if foreign:
        raise InputError(
            f"Log {quoted(name)} has impressions in segment {quoted(foreign[0])}, and run {run} has no user "
            "there. Load candidates for every segment."
        )
