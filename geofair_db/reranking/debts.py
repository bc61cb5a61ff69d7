"""Set out what a log owes, how much of it new lists repay, and what remains."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from geofair_db.policies.policy import MEASURES, Policy
from geofair_db.reranking import shifted_limits
from geofair_db.reranking.served_log import ServedLog
from geofair_db.reranking.summary import Reranked
from geofair_db.solver.limits import MET, ROUNDING, Limits
from geofair_db.solver.statuses import MISSED, OUT_OF_REACH

RULE_KEYS = ["segment", "scheme", "group_name"]
# Of a debt: the brake kept its limit from shifting as far as was needed.
IS_BRAKED = (pl.col("needed") - pl.col("shifted_limit")).abs() > MET


@dataclass(frozen=True, kw_only=True)
class RepaymentPlan:
    """How far the limits shift to repay a log. The arrays have the shape (measure, segment, group)."""

    policy: Policy
    policy_limits: Limits
    served: ServedLog
    # What each share of the remaining impressions will be a share of.
    to_come: np.ndarray
    # The shifts that would repay everything, and those that the brake allows.
    needed_shifts: np.ndarray
    shifts: np.ndarray
    max_shift: float

    @property
    def limits(self) -> Limits:
        """The shifted limits, which the new lists must meet."""
        return shifted_limits.shifted(self.policy_limits, self.shifts)

    def added_to(self, result: Reranked) -> Reranked:
        """Return the result of a fit to the shifted limits, with what it repays of each debt."""
        debts = self._debts(result.outcomes)
        outcomes = self._with_shifted_limits_named(result.outcomes)
        notes = self._notes(debts)
        unchecked = self.served.unchecked_notes()
        if self.served.has_just_begun:
            # A small segment may have no impressions yet, which is no reason for --strict to fail.
            notes += unchecked
            unchecked = []
        return replace(
            result,
            outcomes=outcomes,
            making_up=debts,
            making_up_notes=tuple(notes),
            making_up_unchecked=tuple(unchecked),
        )

    def _debts(self, outcomes: pl.DataFrame) -> pl.DataFrame:
        """Return a row for each limit that the log is short of or past, given the outcomes of the new lists.

        docs/month.md explains the columns.
        """
        rows = self._owed().join(
            outcomes.select(*RULE_KEYS, *MEASURES, "status"),
            on=RULE_KEYS,
            nulls_equal=True,
            maintain_order="left",
        )
        served = pl.col("served")
        limit = pl.col("limit")
        needed = pl.col("needed")
        reached = pl.when(pl.col("measure") == "visibility").then("visibility").otherwise("exposure")
        # Lists with no labelled slot have no share, and leave the log's as it is.
        reached = reached.fill_null(served)
        final_share = served + (reached - served) * pl.col("part_to_come")
        # 1 where the log is short of its limit, and -1 where it is past it.
        direction = (limit - served).sign()
        # With few users, the needed share may lie between two slots. No lists could come nearer to it.
        as_near_as_possible = (pl.col("status") == "nearest") & ~IS_BRAKED
        in_time = ((reached - needed) * direction >= -MET) | as_near_as_possible
        return rows.select(
            *RULE_KEYS,
            "measure",
            "served",
            "limit",
            "needed",
            "shifted_limit",
            reached=reached,
            final_share=final_share,
            debt_left=((limit - final_share) * direction).clip(lower_bound=0),
            in_time=in_time,
        )

    def _with_shifted_limits_named(self, outcomes: pl.DataFrame) -> pl.DataFrame:
        """Say in the reason for a miss that it is a shifted limit which was missed, and give that limit."""
        shifts = (
            self._owed()
            .filter(pl.col("shifted_limit") != pl.col("limit"))
            .sort(pl.col("measure") == "exposure")
            .group_by(RULE_KEYS)
            .agg(words=pl.format("{} in {}", pl.col("shifted_limit").round(4), "measure").str.join(" and "))
        )
        rows = outcomes.join(shifts, on=RULE_KEYS, how="left", nulls_equal=True, maintain_order="left")
        missed_a_shift = pl.col("status").is_in([OUT_OF_REACH, MISSED]) & pl.col("words").is_not_null()
        reason = pl.format("make-up shifted the limit to {}, and {}", "words", "reason")
        return rows.with_columns(reason=pl.when(missed_a_shift).then(reason).otherwise("reason")).drop(
            "words"
        )

    def _notes(self, debts: pl.DataFrame) -> list[str]:
        """Return sentences on what the log covers, and on whether it owes anything."""
        notes = self.served.coverage_notes()
        if self.served.impressions and debts.is_empty():
            notes.append(self.served.no_debt_note())
        if debts.filter(IS_BRAKED).height:
            notes.append(
                f"A limit moves by at most {self.max_shift:g}, and never past the other end of a band."
            )
        return notes

    def _owed(self) -> pl.DataFrame:
        """Return the limits that the log breaks, largest gap first."""
        limits = self.policy_limits
        tally = self.served.tally
        gaps = limits.gaps(tally)
        shares = limits.shares(tally)
        is_owed = (np.abs(gaps) > ROUNDING) & self.served.checked
        cells = np.nonzero(is_owed[: len(self.policy.measures)])
        measure, segment, group = cells
        limit = shares[cells] - gaps[cells]
        to_come = self.to_come[cells]
        groups = pl.DataFrame(limits.groups, ["scheme", "group_name"], orient="row")
        rows = pl.DataFrame(
            {
                "segment": pl.Series(limits.segments, dtype=pl.String).gather(segment),
                **groups[group].to_dict(),
                "measure": pl.Series(MEASURES).gather(measure),
                "served": shares[cells],
                "limit": limit,
                "needed": limit + self.needed_shifts[cells],
                "shifted_limit": limit + self.shifts[cells],
                "part_to_come": to_come / (to_come + limits.base(tally)[cells]),
            }
        )
        return rows.sort((pl.col("served") - pl.col("limit")).abs(), descending=True, maintain_order=True)
