"""What `rerank` returns and prints."""

from dataclasses import dataclass

import polars as pl

from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.policies.policy import Policy, named
from geofair_db.results import Result
from geofair_db.solver.cost import Cost
from geofair_db.solver.limits import UNKNOWN
from geofair_db.solver.statuses import sentences
from geofair_db.text import counted, quoted, table

MOST_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class Reranked(Cost, Result):
    """The outcome of a re-rank. `run` is None after a dry run. `outcomes` is as in `rerank_outcomes`.

    With `make_up`, `making_up` has a row for each limit that the log is short of or past.
    """

    run: str | None
    parent_run: str
    policy: Policy
    coproductions: str
    scored_by: str
    users: int
    short_lists: int
    outcomes: pl.DataFrame
    loss_bound: float | None
    making_up: pl.DataFrame | None = None
    ndcg: NdcgChange | None = None
    ndcg_withheld: str | None = None

    @property
    def scheme(self) -> str:
        return self.policy.scheme

    @property
    def basis(self) -> str:
        return self.policy.basis

    @property
    def k(self) -> int:
        return self.policy.k

    def __str__(self) -> str:
        lines = [
            f"{self._subject()}, re-ranked for {named(self.policy.schemes)} "
            f"on basis {quoted(self.basis)}. Co-productions: {self.coproductions}.",
            *self._debts(),
            "",
            table(self._shares()),
            "",
            *self._bill(),
        ]
        if self.ndcg or self.ndcg_withheld:
            lines.append(f"{self.ndcg}." if self.ndcg else f"NDCG withheld: {self.ndcg_withheld}.")
        if self.short_lists:
            lines.append(
                f"{counted(self.short_lists, 'user')} had fewer than {self.k} candidates, and kept them all."
            )
        return "\n".join(lines + sentences(self.outcomes) + too_late(self.making_up))

    def _subject(self) -> str:
        made = "Dry run, nothing written" if self.run is None else f"Run {quoted(self.run)}"
        return f"{made}: the top {self.k} of {quoted(self.parent_run)}"

    def _bill(self) -> list[str]:
        def loss(amount: float, part: float | None, digits: int) -> str:
            return f"{amount:.6g}" + ("" if part is None else f" ({part:.{digits}%})")

        lines = [
            f"Score loss {loss(self.score_loss, self.relative_score_loss, 3)}"
            f"{' in units of -ln(rank)' * (self.scored_by == 'rank')}. "
            f"{self.lists_changed:,} of {counted(self.users, 'list')} changed, "
            f"and {self.lists_replaced:,} wholly.",
            f"The user at the 95th percentile loses {loss(self.p95_loss, self.p95_relative_loss, 1)}, "
            f"and the worst off {loss(self.worst_loss, self.worst_relative_loss, 1)}.",
        ]
        if self.policy.relative:
            lines.append(f"Relative loss {self.fitted_loss:.6g}, in units of each user's best score.")
        if self.loss_bound is not None:
            within = (
                self.loss_bound
                and f", so the loss is within {self.fitted_loss / self.loss_bound - 1:z.3%} of the least"
            )
            lines.append(
                f"Certificate: no lists as near to the targets lose less than {self.loss_bound:.6g}"
                f"{within or ''}."
            )
        return lines

    def _debts(self) -> list[str]:
        if self.making_up is None:
            return []
        if not self.making_up.height:
            return ["The log is within every limit, or has no impressions then: nothing to make up for."]
        more = self.making_up.height - 2 * MOST_NAMED
        shown = self.making_up.select(*self._keys(), "measure", "served", "limit", "needed")
        return [
            "",
            "Making up for the log:",
            table(shown.head(2 * MOST_NAMED)),
            *[f"And {more:,} more."] * (more > 0),
        ]

    def _keys(self) -> list[str | pl.Expr]:
        group = pl.col("group_name").alias("group")
        return [*["segment"] * self.policy.per_segment, *["scheme"] * (len(self.policy.schemes) > 1), group]

    def _shares(self) -> pl.DataFrame:
        rows = self.outcomes.filter((pl.col("group_name") != UNKNOWN) | (pl.col("visibility_before") > 0))
        if len(self.policy.schemes) > 1:
            rows = rows.filter(pl.col("status") != "free")
        exact = (rows["min_share"] == rows["max_share"]).all()
        return rows.select(
            *self._keys(),
            *([pl.col("min_share").alias("target")] if exact else ["min_share", "max_share"]),
            pl.col("visibility_before").alias("visibility\nbefore"),
            pl.col("visibility").alias("visibility\nafter"),
            pl.col("exposure_before").alias("exposure\nbefore"),
            pl.col("exposure").alias("exposure\nafter"),
            pl.when(pl.col("status") == "met")
            .then(pl.concat_str("status", "reason", separator=": ", ignore_nulls=True))
            .otherwise("status"),
        )


def too_late(owed: pl.DataFrame | None) -> list[str]:
    """Return a sentence for each debt that these lists cannot repay in time, or for the first few of many."""
    late = [] if owed is None else owed.filter(~pl.col("in_time")).to_dicts()
    return [
        f"Cannot make up in time: {quoted(row['group_name'])}"
        + ("" if row["segment"] is None else f" in segment {quoted(row['segment'])}")
        + f" needs {row['measure']} {row['needed']:.4f} from here on, and gets {row['reached']:.4f}."
        for row in late[:MOST_NAMED]
    ] + [f"The same holds for {len(late) - MOST_NAMED:,} more."] * (len(late) > MOST_NAMED)
