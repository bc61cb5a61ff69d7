"""Decide from all candidates what reranking/scoring.py decides for a run. A sample could miss a score."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from geofair_db.engines.spark.frames import template_select
from geofair_db.engines.spark.input_stats import InputStats
from geofair_db.engines.spark.job import SparkJob
from geofair_db.errors import InputError
from geofair_db.reranking.scoring import USE_PROBABILITIES, exempt_ranks
from geofair_db.warehouse.specs import PlainOrder


@dataclass(frozen=True)
class AllScores:
    """The unmasked scores below the protected ranks. `asked` holds the options of the repair."""

    job: SparkJob
    stats: InputStats
    asked: Mapping[str, Any]

    def check_loss(self) -> None:
        """Refuse log-odds of scores that are not probabilities."""
        if self.asked.get("loss") == "log-odds" and not self.are_probabilities():
            raise InputError(
                f"--loss log-odds takes scores between 0 and 1, and the frame has others. {USE_PROBABILITIES}"
            )

    def holds_zeros(self) -> bool:
        """Say whether the candidates at exactly 0 stay where they are."""
        return self.stats.min_score != 0 and not self._has_negatives()

    def are_probabilities(self) -> bool:
        """Say whether all lie between 0 and 1."""
        has_above_one = self.stats.highest > 1 and self._is_unprotected("score > 1")
        return not has_above_one and not self._has_negatives()

    def _has_negatives(self) -> bool:
        return self.stats.has_negatives and self._is_unprotected("score < 0")

    def _is_unprotected(self, condition: str) -> bool:
        """Say whether a condition that some candidate meets is met below the protected ranks too."""
        protect_top = exempt_ranks(self.asked.get("protect_top", 0), self.asked.get("order"))
        if not protect_top:
            return True
        order = PlainOrder(
            by_rank=False,
            input_order="rank" in self.job.columns,
            numeric_items=self.stats.numeric_items,
            min_score=self.stats.min_score,
        )
        ranked = f"""
            select score, {template_select("plain_rank", order)} as plain_rank
            from ({template_select("candidate_rows", order, "{candidates}")}) as given
        """
        found = self.job.select(f"select 1 from ({ranked}) where plain_rank > {protect_top} and {condition}")
        return not found.isEmpty()
