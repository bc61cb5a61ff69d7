"""What `rerank` returns and prints."""

from dataclasses import dataclass

import polars as pl

from geofair_db.rerank.outcome import OUT_OF_REACH
from geofair_db.store.labels import UNKNOWN
from geofair_db.store.ndcg import NdcgChange
from geofair_db.text import counted, quoted, table

MOST_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class Reranked:
    """The outcome of a re-rank. `run` is None after a dry run. `outcomes` is as in `rerank_outcomes`."""

    run: str | None
    parent_run: str
    scheme: str
    basis: str
    coproductions: str
    k: int
    scored_by: str
    users: int
    short_lists: int
    outcomes: pl.DataFrame
    lists_changed: int
    score_loss: float
    plain_score: float
    loss_bound: float | None
    ndcg: NdcgChange | None
    ndcg_withheld: str | None

    @property
    def relative_score_loss(self) -> float | None:
        """The loss as a part of the plain lists' score."""
        return self.score_loss / abs(self.plain_score) if self.plain_score else None

    def __str__(self) -> str:
        made = "Dry run, nothing written" if self.run is None else f"Run {quoted(self.run)}"
        relative = "" if self.relative_score_loss is None else f" ({self.relative_score_loss:.3%})"
        unit = " in units of -ln(rank)" if self.scored_by == "rank" else ""
        lines = [
            f"{made}: the top {self.k} of {quoted(self.parent_run)}, re-ranked for scheme "
            f"{quoted(self.scheme)} on basis {quoted(self.basis)}. Co-productions: {self.coproductions}.",
            "",
            table(self._shares()),
            "",
            f"Score loss {self.score_loss:.6g}{relative}{unit}. "
            f"{self.lists_changed:,} of {counted(self.users, 'list')} changed.",
        ]
        if self.loss_bound is not None:
            lines.append(
                f"Certificate: no lists as near to the targets lose less than {self.loss_bound:.6g}"
                + (
                    f", so the loss is within {self.score_loss / self.loss_bound - 1:z.3%} of the least."
                    if self.loss_bound
                    else "."
                )
            )
        if self.ndcg or self.ndcg_withheld:
            lines.append(f"{self.ndcg}." if self.ndcg else f"NDCG withheld: {self.ndcg_withheld}.")
        if self.short_lists:
            lines.append(
                f"{counted(self.short_lists, 'user')} had fewer than {self.k} candidates, and kept them all."
            )
        return "\n".join(lines + shortfalls(self.outcomes))

    def _shares(self) -> pl.DataFrame:
        rows = self.outcomes.filter((pl.col("group_name") != UNKNOWN) | (pl.col("visibility_before") > 0))
        exact = (rows["min_share"] == rows["max_share"]).all()
        return rows.select(
            *(["segment"] if rows["segment"].has_nulls() is False else []),
            pl.col("group_name").alias("group"),
            *([pl.col("min_share").alias("target")] if exact else ["min_share", "max_share"]),
            pl.col("visibility_before").alias("visibility\nbefore"),
            pl.col("visibility").alias("visibility\nafter"),
            pl.col("exposure_before").alias("exposure\nbefore"),
            pl.col("exposure").alias("exposure\nafter"),
            "status",
        )


def shortfalls(outcomes: pl.DataFrame) -> list[str]:
    """Return a sentence for each target that was missed, or for the first few of many."""
    missed = outcomes.filter(pl.col("status").is_in([OUT_OF_REACH, "missed"]))
    lines = []
    for row in missed.head(MOST_NAMED).iter_rows(named=True):
        low, high = row["min_share"], row["max_share"]
        lines.append(
            f"{'Out of reach' if row['status'] == OUT_OF_REACH else 'Missed'}: {quoted(row['group_name'])}"
            + ("" if row["segment"] is None else f" in segment {quoted(row['segment'])}")
            + f" has visibility {row['visibility']:.4f} and exposure {row['exposure']:.4f} for a target of "
            + (f"{low:.4f}" if low == high else f"{low:.4f} to {high:.4f}")
            + f": {row['reason']}."
        )
    if missed.height > MOST_NAMED:
        lines.append(f"The same holds for {missed.height - MOST_NAMED:,} more.")
    return lines
