"""What a gate found, in words and as JSON."""

import json
from dataclasses import asdict, dataclass
from datetime import date

import polars as pl

from geofair_db.pricing.policy import named
from geofair_db.store.ndcg import NdcgChange
from geofair_db.store.periods import Period
from geofair_db.text import counted, quoted, table

MOST_ROWS = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Verdict:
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
    ndcg: NdcgChange | None
    max_ndcg_drop: float | None

    @property
    def passed(self) -> bool:
        return self.groups["passed"].all() and self.ndcg_passed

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
        whole = {"passed": self.passed, "largest_gap": self.largest_gap, **vars(self)}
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
