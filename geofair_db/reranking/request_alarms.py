"""Speak up when a request does not suit the prices. docs/prices-format.md gives the rules."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from geofair_db.errors import InputError
from geofair_db.reranking.request_ids import RequestIds
from geofair_db.reranking.score_range import FEWEST_CANDIDATES, ScoreRange
from geofair_db.text import quoted

# A row of new releases may hold no known item. This many candidates without one point to other ids.
MANY_UNKNOWN = 50


@dataclass(frozen=True, kw_only=True)
class Alarms:
    """What a run's prices know of its items and scores, and the faults that they have warned of."""

    run: str | None
    k: int
    protect_top: int
    labelled_items: Collection[str]
    unlabelled_items: frozenset[str]
    score_range: ScoreRange | None
    warned_of: set[str] = field(default_factory=set)

    def check_items(self, ids: RequestIds, strict: bool) -> None:
        """Look for a known item. The first candidate nearly always is one."""
        if len(ids) < MANY_UNKNOWN:
            return
        for name in ids.names():
            if name in self.labelled_items or name in self.unlabelled_items:
                return
        message = (
            f"None of these {len(ids):,} candidates is an item that {self._name} know, so the list is not "
            f"repaired. The request has ids such as {quoted(next(ids.names()))}, and the prices such as "
            f"{quoted(next(iter(self.labelled_items), ''))}. Pass the ids that the labels have."
        )
        self._alarm("items", message, strict)

    def check_scores(self, scores: np.ndarray, strict: bool) -> None:
        """Compare scores, which are in the plain order, with the run's."""
        fitted = self.score_range
        if fitted is None or len(scores) < max(self.k, FEWEST_CANDIDATES):
            return
        best = scores.item(self.protect_top)
        worst = scores.item(-1)
        reason = fitted.mismatch(best=best, at_k=scores.item(self.k - 1), worst=worst)
        if reason is None:
            return
        message = (
            f"These scores, from {worst:.4g} to {best:.4g}, lie outside the range that {self._name} were "
            f"fitted on: {reason}. That run's top {self.k} scored from {fitted.lowest:.4g} to "
            f"{fitted.highest:.4g}. The shares will be wrong. Pass the same kind of score, or fit new prices."
        )
        self._alarm("scores", message, strict)

    def _alarm(self, fault: str, message: str, strict: bool) -> None:
        """Raise, or else warn the first time, since a live page must not break and its log must not flood."""
        if strict:
            raise InputError(message)
        if fault not in self.warned_of:
            self.warned_of.add(fault)
            # The stack holds this method, the check, `rerank` and its caller.
            warnings.warn(f"{message} This is said once. Pass strict=True to raise instead.", stacklevel=4)

    @property
    def _name(self) -> str:
        return "the prices" if self.run is None else f"the prices of {quoted(self.run)}"
