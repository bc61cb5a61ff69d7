"""What `rerank` returns and prints."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from geofair_db.metrics.ndcg import NdcgChange
from geofair_db.policies.policy import Policy, named
from geofair_db.reranking import cost_lines
from geofair_db.results import Result
from geofair_db.solver import statuses
from geofair_db.solver.cost import Cost
from geofair_db.text import counted, quoted, table
from geofair_db.unlabelled import UNKNOWN

# Of more debts than this, only the largest get a row in the printed table, or a sentence.
MOST_DEBT_ROWS = 20
MOST_DEBT_SENTENCES = 10
# A table of more groups and segments than LONG_TABLE is cut to the rows with the largest gaps.
LONG_TABLE = 100
ROWS_OF_LONG_TABLE = 20


@dataclass(frozen=True, kw_only=True)
class Reranked(Cost, Result):
    """The outcome of a re-rank. `run` is None after a dry run. `outcomes` is as in `rerank_outcomes`.

    `boosted` says how the slots of each boosted group spread over its items, as in `item_spread`.
    `only_top_k` is true if no user had more than k candidates.

    With `make_up`, `making_up` has a row for each limit that the log is short of or past.
    `making_up_notes` say what the log covers, and `making_up_unchecked` which rules could not be checked.
    `zeros_held` says that there were candidates at exactly 0, which stayed where they were.
    `recommendation` advises another loss, if none was named and the default falls hard on some user.
    """

    run: str | None
    parent_run: str
    policy: Policy
    coproductions: str
    scored_by: str
    users: int
    short_lists: int
    only_top_k: bool
    zeros_held: bool
    outcomes: pl.DataFrame
    boosted: pl.DataFrame
    loss_bound: float | None
    making_up: pl.DataFrame | None = None
    making_up_notes: tuple[str, ...] = ()
    making_up_unchecked: tuple[str, ...] = ()
    ndcg: NdcgChange | None = None
    ndcg_withheld: str | None = None
    recommendation: str | None = None

    @property
    def scheme(self) -> str:
        return self.policy.scheme

    @property
    def basis(self) -> str:
        return self.policy.basis

    @property
    def k(self) -> int:
        return self.policy.k

    def misses(self) -> list[str]:
        """Return a sentence for each target that was not met, and each debt that will or may remain."""
        return [*statuses.sentences(self.outcomes), *self._unpaid_debts(), *self.making_up_unchecked]

    def __str__(self) -> str:
        lines = [
            f"{self._subject()}, re-ranked for {named(self.policy.schemes)} "
            f"on basis {quoted(self.basis)}. Co-productions: {self.coproductions}.",
            *self.making_up_notes,
            *self._debt_lines(),
            "",
            *self._share_lines(),
            *cost_lines.boosted_groups(self.boosted, name_schemes=len(self.policy.schemes) > 1),
            "",
            *self._cost_lines(),
        ]
        if self.short_lists:
            users = counted(self.short_lists, "user")
            lines.append(f"{users} had fewer than {self.k} candidates, and kept them all.")
        if self.zeros_held:
            lines.append("Candidates with a score of exactly 0 count as hidden, and stayed where they were.")
        if self.recommendation:
            lines.append(self.recommendation)
        return "\n".join(lines + self.misses())

    def _subject(self) -> str:
        name = "Dry run, nothing written" if self.run is None else f"Run {quoted(self.run)}"
        return f"{name}: the top {self.k} of {quoted(self.parent_run)}"

    def _cost_lines(self) -> list[str]:
        """Return first the figures that do not depend on the scale of the scores, and then the losses."""
        if not self.only_top_k:
            lines = [cost_lines.new_items(self, self.k)]
        elif self.lists_changed:
            lines = [cost_lines.only_top_k(self.k), "The figures below are those of the new order alone."]
        else:
            # A loss of 0 would read as if the targets came free.
            return [cost_lines.only_top_k(self.k), "No list changed."]
        if self.ndcg:
            lines.append(f"{self.ndcg}.")
        elif self.ndcg_withheld:
            lines.append(f"NDCG withheld: {self.ndcg_withheld}.")
        return lines + self._loss_lines()

    def _loss_text(self, loss: float, relative_loss: float | None, *, digits: int) -> str:
        if relative_loss is None or self.has_negative_scores:
            return f"{loss:.6g}"
        return f"{loss:.6g} ({relative_loss:.{digits}%})"

    def _loss_lines(self) -> list[str]:
        total = self._loss_text(self.score_loss, self.relative_score_loss, digits=3)
        if self.scored_by == "rank":
            total += " in units of -ln(rank)"
        elif self.has_negative_scores:
            total += " in units of score, since some scores are negative"
        p95 = self._loss_text(self.p95_loss, self.p95_relative_loss, digits=1)
        worst = self._loss_text(self.worst_loss, self.worst_relative_loss, digits=1)
        lines = [
            f"Score loss {total}. {self.lists_changed:,} of {counted(self.users, 'list')} changed, "
            f"and {self.lists_replaced:,} wholly.",
            f"The user at the 95th percentile loses {p95}, and the worst off {worst}.",
        ]
        if self.policy.relative:
            lines.append(f"Relative loss {self.fitted_loss:.6g}, in units of each user's best score.")
        if self.policy.log_odds:
            lines.append(f"Loss of log-odds {self.fitted_loss:.6g}.")
        if self.loss_bound is not None:
            certificate = f"Certificate: no lists as near to the targets lose less than {self.loss_bound:.6g}"
            if self.loss_bound:
                excess = self.fitted_loss / self.loss_bound - 1
                certificate += f", so the loss is within {excess:z.3%} of the least"
            lines.append(f"{certificate}.")
        return lines

    def _rule_columns(self) -> list[pl.Expr]:
        """Return the columns that tell this policy's rules apart."""
        columns = []
        if self.policy.per_segment:
            columns.append(pl.col("segment"))
        if len(self.policy.schemes) > 1:
            columns.append(pl.col("scheme"))
        return [*columns, pl.col("group_name").alias("group")]

    def _share_lines(self) -> list[str]:
        rows = self.outcomes.filter((pl.col("group_name") != UNKNOWN) | (pl.col("visibility_before") > 0))
        if len(self.policy.schemes) > 1:
            rows = rows.filter(pl.col("status") != "free")
        if rows.height <= LONG_TABLE:
            return [table(self._shares(rows))]
        rows = _largest_gaps_first(rows, self.policy.measures)
        others = rows.slice(ROWS_OF_LONG_TABLE)
        by_status = others.group_by("status", maintain_order=True).len().rows()
        counts = ", ".join(f"{count:,} {status}" for status, count in by_status)
        return [
            f"The {ROWS_OF_LONG_TABLE} largest gaps of {rows.height:,} rows, the misses first:",
            table(self._shares(rows.head(ROWS_OF_LONG_TABLE))),
            f"And {others.height:,} more: {counts}. The view rerank_outcomes has every row of a stored run.",
        ]

    def _shares(self, rows: pl.DataFrame) -> pl.DataFrame:
        all_exact = (rows["min_share"] == rows["max_share"]).all()
        limits = (
            {"min_share": "target"} if all_exact else {"min_share": "min_share", "max_share": "max_share"}
        )
        has_shifted = self.making_up is not None and not self.making_up.is_empty()
        prefix = "policy's\n" if has_shifted else ""
        status_with_reason = pl.concat_str("status", "reason", separator=": ", ignore_nulls=True)
        status = pl.when(pl.col("status") == "met").then(status_with_reason).otherwise("status")
        return rows.select(
            *self._rule_columns(),
            *(pl.col(column).alias(prefix + heading) for column, heading in limits.items()),
            pl.col("visibility_before").alias("visibility\nbefore"),
            pl.col("visibility").alias("visibility\nafter"),
            pl.col("exposure_before").alias("exposure\nbefore"),
            pl.col("exposure").alias("exposure\nafter"),
            status.alias("status at the\nshifted limit" if has_shifted else "status"),
        )

    def _debt_lines(self) -> list[str]:
        if self.making_up is None or self.making_up.is_empty():
            return []
        limit = "policy's limit\nwith tolerance" if self.policy.tolerance else "policy's\nlimit"
        debts = self.making_up.select(
            *self._rule_columns(),
            "measure",
            "served",
            pl.col("limit").alias(limit),
            "needed",
            pl.col("shifted_limit").alias("shifted\nlimit"),
        )
        lines = ["", "Making up for the log:", table(debts.head(MOST_DEBT_ROWS))]
        if debts.height > MOST_DEBT_ROWS:
            lines.append(f"And {debts.height - MOST_DEBT_ROWS:,} more.")
        return lines

    def _unpaid_debts(self) -> list[str]:
        if self.making_up is None:
            return []
        unpaid = self.making_up.filter(~pl.col("in_time"))
        sentences = []
        for row in unpaid.head(MOST_DEBT_SENTENCES).iter_rows(named=True):
            group = quoted(row["group_name"])
            if len(self.policy.schemes) > 1:
                group += f" of scheme {quoted(row['scheme'])}"
            if self.policy.per_segment:
                group += f" in segment {quoted(row['segment'])}"
            side = "under" if row["served"] < row["limit"] else "over"
            sentences.append(
                f"Cannot make up in time: {group} needs {row['measure']} {row['needed']:.4f} from here on, "
                f"and gets {row['reached']:.4f} for a shifted limit of {row['shifted_limit']:.4f}. "
                f"The period will end at {row['final_share']:.4f}, which is {row['debt_left']:.4f} {side} "
                f"the policy's limit of {row['limit']:.4f}."
            )
        if unpaid.height > MOST_DEBT_SENTENCES:
            sentences.append(f"The same holds for {unpaid.height - MOST_DEBT_SENTENCES:,} more.")
        return sentences


def _largest_gaps_first(outcomes: pl.DataFrame, measures: Sequence[str]) -> pl.DataFrame:
    """Sort the misses by the gap that is left, and then the other rows by the gap before the repair."""

    def gap(suffix: str) -> pl.Expr:
        shares = [pl.col(measure + suffix) for measure in measures]
        under = [pl.col("min_share") - share for share in shares]
        over = [share - pl.col("max_share") for share in shares]
        return pl.max_horizontal(0, *under, *over)

    is_miss = pl.col("status").is_in([statuses.OUT_OF_REACH, statuses.MISSED])
    size = pl.when(is_miss).then(gap("")).otherwise(gap("_before"))
    return outcomes.sort(is_miss, size, descending=True, maintain_order=True)
