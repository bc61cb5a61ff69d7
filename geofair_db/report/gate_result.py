"""What a gate found, in words and as JSON."""

import json
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

import polars as pl

from geofair_db.metrics.days import Days
from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.metrics.verdict import NOT_MET, TOLERATED, PolicyVerdict
from geofair_db.policies.policy import named
from geofair_db.results import Result
from geofair_db.solver.limits import ROUNDING
from geofair_db.text import counted, quoted, table

MOST_ROWS = 20
JSON_FIELDS = (
    *("passed", "complete", "qualifications", "largest_gap", "unlabelled"),
    *("run", "scheme", "basis", "coproductions", "per_segment", "since", "until", "surface"),
    *("tolerance", "checked", "users", "impressions", "min_users", "max_unlabelled", "max_missing_days"),
    *("worst_user_loss", "max_user_loss", "max_ndcg_drop"),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Verdict(Result):
    """The outcome of a gate. It is true if it passed, and `complete` if it left nothing out.

    `rules` has the status of every rule of the policy, and `groups` the figures of every group checked.
    """

    judged: PolicyVerdict
    coproductions: str
    tolerance: float
    max_missing_days: float
    max_unlabelled: float
    min_users: int | None
    worst_user_loss: float | None
    max_user_loss: float | None
    ndcg: NdcgChange | None
    max_ndcg_drop: float | None

    # What was asked.

    @property
    def run(self) -> str:
        return self.judged.run.run

    @property
    def scheme(self) -> str:
        return self.judged.scope.policy.scheme

    @property
    def basis(self) -> str:
        return self.judged.scope.policy.basis

    @property
    def per_segment(self) -> bool:
        return self.judged.scope.policy.per_segment

    @property
    def since(self) -> date | None:
        return self.judged.scope.period.since

    @property
    def until(self) -> date | None:
        return self.judged.scope.period.until

    @property
    def surface(self) -> str | None:
        return self.judged.scope.period.surface

    @property
    def checked(self) -> tuple[str, ...]:
        """The measures that were checked."""
        return self.judged.scope.measures

    # What was found.

    @property
    def rules(self) -> pl.DataFrame:
        """A row for each rule of the whole policy and each segment, with its `status` and `reason`."""
        return self.judged.rules

    @property
    def groups(self) -> pl.DataFrame:
        """A row for each checked segment and group, with or without a rule, and whether it `passed`."""
        within = [pl.col(f"disparate_{name}").abs() <= self.tolerance + ROUNDING for name in self.checked]
        return self.judged.groups.with_columns(passed=pl.all_horizontal(within))

    @property
    def users(self) -> int | None:
        """How many users were checked. It is None for a log that names no users."""
        return self.judged.coverage.users

    @property
    def impressions(self) -> int | None:
        return self.judged.coverage.impressions

    @property
    def days(self) -> Days | None:
        return self.judged.coverage.days

    @property
    def unlabelled(self) -> float:
        """The share of slots without a label, in the scheme and segment that have the most."""
        return max(self.judged.groups["unknown_share"])

    @property
    def largest_gap(self) -> float:
        """The size of the largest gap that was checked."""
        return max(self.judged.covered["gap"].abs())

    @property
    def qualifications(self) -> list[str]:
        """Sentences on the rules, measures, segments and days that the verdict leaves out."""
        return self.judged.qualifications

    # The outcome.

    @property
    def passed(self) -> bool:
        return self.judged.passed and self.ndcg_passed and self.users_passed and self.loss_passed

    @property
    def complete(self) -> bool:
        """Whether the verdict covers every rule, measure, segment and day, of a period that has ended."""
        return not self.qualifications

    @property
    def users_passed(self) -> bool:
        return (self.users or 0) >= (self.min_users or 0)

    @property
    def loss_passed(self) -> bool:
        return (self.worst_user_loss or 0) <= (self.max_user_loss or 0) + ROUNDING

    @property
    def ndcg_passed(self) -> bool:
        return self.ndcg is None or self.max_ndcg_drop is None or -self.ndcg.change <= self.max_ndcg_drop

    def __bool__(self) -> bool:
        return self.passed

    def to_json(self) -> str:
        """Return the verdict as one JSON object."""
        whole: dict[str, Any] = {name: getattr(self, name) for name in JSON_FIELDS}
        whole["days"] = self._days_as_json()
        whole["ndcg"] = None
        if self.ndcg is not None:
            whole["ndcg"] = asdict(self.ndcg) | {"change": self.ndcg.change, "passed": self.ndcg_passed}
        whole["rules"] = self.rules.to_dicts()
        whole["groups"] = self.groups.to_dicts()
        return json.dumps(whole, default=date.isoformat)

    def _days_as_json(self) -> dict[str, Any] | None:
        if self.days is None:
            return None
        return {
            "first": self.days.first,
            "last": self.days.last,
            "ended": self.judged.coverage.ended,
            "asked": self.days.asked,
            "with_data": self.days.with_data,
            "missing": self.days.missing,
            "gaps": [asdict(gap) for gap in self.days.gaps],
        }

    def __str__(self) -> str:
        lines = [self._headline(), self._rules_line(), self._coverage_line(), *self._cost_lines()]
        return "\n".join([*lines, *self._broken_rules()])

    def _headline(self) -> str:
        outcome = "PASSED" if self.passed else "FAILED"
        if self.passed and self.judged.partial:
            outcome += " IN PART"
        if not self.judged.coverage.ended:
            outcome += " SO FAR"

        subject = [
            f"run {quoted(self.run)}",
            named(self.judged.scope.policy.schemes),
            f"basis {quoted(self.basis)}",
        ]
        if self.per_segment:
            subject.append(counted(self.judged.groups["segment"].n_unique(), "segment"))
        if self.judged.scope.period:
            subject.append(str(self.judged.scope.period))
        sentences = [f"{outcome}: {', '.join(subject)}.", *self.qualifications]
        return " ".join([*sentences, f"Co-productions: {self.coproductions}."])

    def _rules_line(self) -> str:
        rules = self.judged.covered
        holding = rules.filter(pl.col("status") != NOT_MET).height
        tolerated = rules.filter(status=TOLERATED).height
        by_tolerance = f", {tolerated:,} of them only by that tolerance" if tolerated else ""
        return (
            f"Rules that hold within {self.tolerance:g} in {' and '.join(self.checked)}: "
            f"{holding:,} of {rules.height:,}{by_tolerance}. The largest gap is {self.largest_gap:.6f}."
        )

    def _coverage_line(self) -> str:
        sentences = []
        if self.days is not None:
            sentences.append(
                f"{counted(self.impressions or 0, 'impression')} on {self.days.with_data:,} of "
                f"{counted(self.days.asked, 'day')}, {self.days}."
            )
        users = "The log names no users" if self.users is None else counted(self.users, "user")
        if self.min_users is not None:
            users += f": {'at least' if self.users_passed else 'fewer than'} the {self.min_users:,} required"
        at_most = "up to " if self.per_segment or self._has_several_schemes else ""
        sentences.append(f"{users}. Slots without a label: {at_most}{self.unlabelled:.1%}.")
        return " ".join(sentences)

    @property
    def _has_several_schemes(self) -> bool:
        return len(self.judged.scope.policy.schemes) > 1

    def _cost_lines(self) -> list[str]:
        lines = []
        if self.worst_user_loss is not None:
            side = "within" if self.loss_passed else "past"
            lines.append(
                f"The worst-off user loses {self.worst_user_loss:.4f} of their score: {side} the limit of "
                f"{self.max_user_loss:g}."
            )
        if self.ndcg is not None:
            side = "within" if self.ndcg_passed else "past"
            lines.append(f"{self.ndcg}: {side} the limit of {self.max_ndcg_drop:g} on its fall.")
        return lines

    def _broken_rules(self) -> list[str]:
        """Return the lines of a table of the rules that are not met, the largest gap first."""
        broken = self.rules.filter(status=NOT_MET)
        if broken.is_empty():
            return []
        columns = ["segment"] if self.per_segment else []
        if self._has_several_schemes:
            columns.append("scheme")
        columns += ["group_name", "min_share", "max_share"]
        for measure in self.checked:
            columns += [measure, f"disparate_{measure}"]
        shown = broken.sort(pl.col("gap").abs(), descending=True, maintain_order=True).head(MOST_ROWS)

        lines = ["", table(shown.select(columns).rename({"group_name": "group"}))]
        if broken.height > MOST_ROWS:
            lines.append(f"And {broken.height - MOST_ROWS:,} more. Pass --format json to see all.")
        if self.days is not None:
            lines.append("The gate goes by the shares as served. `report` says which gaps are within chance.")
        return lines
