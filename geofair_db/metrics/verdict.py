"""What a gate found, in words and as JSON."""

import json
from dataclasses import asdict, dataclass
from datetime import date

import polars as pl

from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.metrics.periods import Period
from geofair_db.policies.policy import named
from geofair_db.results import Result
from geofair_db.solver.limits import ROUNDING
from geofair_db.text import counted, quoted, table

MOST_ROWS = 20
UNCHECKED = "The gate could not check."


@dataclass(frozen=True, kw_only=True, eq=False)
class Verdict(Result):
    """The outcome of a gate. `groups` has a row for each segment and group, and says whether it `passed`."""

    run: str
    scheme: str
    basis: str
    coproductions: str
    per_segment: bool
    since: date | None
    until: date | None
    surface: str | None
    tolerance: float
    checked: tuple[str, ...]
    groups: pl.DataFrame
    # Of a log, those whom its impressions name, or None if they name nobody.
    users: int | None
    min_users: int | None
    max_unlabelled: float
    worst_user_loss: float | None
    max_user_loss: float | None
    ndcg: NdcgChange | None
    max_ndcg_drop: float | None

    @property
    def passed(self) -> bool:
        return self.groups["passed"].all() and self.ndcg_passed and self.users_passed and self.loss_passed

    @property
    def users_passed(self) -> bool:
        return (self.users or 0) >= (self.min_users or 0)

    @property
    def loss_passed(self) -> bool:
        return (self.worst_user_loss or 0) <= (self.max_user_loss or 0) + ROUNDING

    @property
    def unlabelled(self) -> float:
        """The share of slots without a label, in the scheme and segment that have the most."""
        return max(self.groups["unknown_share"])

    @property
    def ndcg_passed(self) -> bool:
        return self.ndcg is None or self.max_ndcg_drop is None or -self.ndcg.change <= self.max_ndcg_drop

    @property
    def largest_gap(self) -> float:
        """The size of the largest gap that was checked."""
        return self.groups.select(self._gap.max()).item()

    @property
    def _gap(self) -> pl.Expr:
        return pl.max_horizontal(pl.col(f"disparate_{name}").abs() for name in self.checked)

    def __bool__(self) -> bool:
        return self.passed

    def to_json(self) -> str:
        """Return the verdict as one JSON object."""
        whole = {
            "passed": self.passed,
            "largest_gap": self.largest_gap,
            "unlabelled": self.unlabelled,
            **vars(self),
        }
        whole["groups"] = self.groups.to_dicts()
        if self.ndcg is not None:
            whole["ndcg"] = asdict(self.ndcg) | {"change": self.ndcg.change, "passed": self.ndcg_passed}
        return json.dumps(whole, default=date.isoformat)

    def __str__(self) -> str:
        failed = self.groups.filter(~pl.col("passed")).sort(self._gap, descending=True, maintain_order=True)
        where = f", {counted(self.groups['segment'].n_unique(), 'segment')}" if self.per_segment else ""
        where += f", {period}" if (period := Period(self.since, self.until, self.surface)) else ""
        schemes = tuple(self.groups["scheme"].unique().sort())
        lines = [
            f"{'PASSED' if self.passed else 'FAILED'}: run {quoted(self.run)}, {named(schemes)}, "
            f"basis {quoted(self.basis)}{where}. Co-productions: {self.coproductions}.",
            f"{self.groups.height - failed.height:,} of {self.groups.height:,} groups are within "
            f"{self.tolerance:g} of their target in {' and '.join(self.checked)}. "
            f"The largest gap is {self.largest_gap:.6f}.",
        ]
        users = "The log names no users" if self.users is None else counted(self.users, "user")
        if self.min_users is not None:
            users += f": {'at least' if self.users_passed else 'fewer than'} the {self.min_users:,} required"
        most = "up to " * (self.per_segment or len(schemes) > 1)
        lines.append(f"{users}. Slots without a label: {most}{self.unlabelled:.1%}.")
        if self.worst_user_loss is not None:
            side = "within" if self.loss_passed else "past"
            lines.append(
                f"The worst-off user loses {self.worst_user_loss:.4f} of their score: {side} the limit of "
                f"{self.max_user_loss:g}."
            )
        if self.ndcg is not None:
            side = "within" if self.ndcg_passed else "past"
            lines.append(f"{self.ndcg}: {side} the limit of {self.max_ndcg_drop:g} on its fall.")
        if failed.height:
            figures = [column for name in self.checked for column in (name, f"disparate_{name}")]
            shown = failed.select(
                *["segment"] * self.per_segment,
                *["scheme"] * (len(schemes) > 1),
                "group_name",
                "min_share",
                "max_share",
                *figures,
            )
            lines += ["", table(shown.head(MOST_ROWS).rename({"group_name": "group"}))]
        if failed.height > MOST_ROWS:
            lines.append(f"And {failed.height - MOST_ROWS:,} more. Pass --format json to see all.")
        return "\n".join(lines)
