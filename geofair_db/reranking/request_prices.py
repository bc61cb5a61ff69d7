"""Steps 4 to 6 of docs/prices-format.md: price one request's candidates, admit some and order them.

Every array here is in the plain order. The two sorts are those of solver/lists.py, which is built for many
users at once, and takes longer on one than a whole request may.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geofair_db.errors import InputError
from geofair_db.reranking import request_ids
from geofair_db.reranking.request_order import by_falling_score
from geofair_db.solver import ties
from geofair_db.solver.lists import ListConstraints
from geofair_db.solver.log_odds import log_odds


def rank_scores(count: int) -> np.ndarray:
    """Return -ln(rank), which stands in for the scores of a run that was re-ranked by its ranks."""
    return -np.log(np.arange(1, count + 1))


def base_scores(scores: np.ndarray, loss: str, protect_top: int, holds_zeros: bool) -> np.ndarray:
    """Return what the loss makes of the scores."""
    base = scores
    if loss == "log-odds":
        base = log_odds(scores)
    elif loss == "relative":
        if scores.item(-1) < 0:
            raise InputError("These prices are for relative loss, which does not allow a negative score.")
        base = scores / (scores.item(protect_top) or 1)
    if holds_zeros and scores.item(-1) <= 0:
        return np.where(scores == 0, -np.inf, base)
    return base


@dataclass(frozen=True, kw_only=True)
class SegmentPrices:
    """The prices of one segment. The arrays are by pattern."""

    constraints: ListConstraints
    both_passes: bool
    admit: np.ndarray
    position: np.ndarray
    tie_keys: np.ndarray
    tie_width: float
    tie_slope: float

    def reach(self, base: np.ndarray) -> int:
        """Return how many of the candidates need pricing. No price can admit a later one.

        A candidate is out if, at the highest price, it still trails all of the plain list at the lowest.
        Most are, so a request's time goes on few of its ids.
        """
        k, top = self.constraints.k, self.constraints.protect_top
        if len(base) <= k:
            return len(base)
        lowest_price, highest_price = self._admit_range
        sure_of = min(base[top:k].tolist(), default=np.inf) + lowest_price
        # The sums are in the order of `choose`, so that rounding cannot lift a candidate above its bound.
        at_most = base[k:] + (self.tie_width + self.tie_slope) + highest_price
        (hopeful,) = (at_most > sure_of).nonzero()
        return k + hopeful.item(-1) + 1 if len(hopeful) else k

    def choose(self, base: np.ndarray, patterns: np.ndarray, user_id: object) -> np.ndarray:
        """Return the list, as indices into the plain order."""
        worth = self._worth(base, patterns, request_ids.as_text(user_id))
        admitted = self._admitted(self._by_falling(worth + self.admit[patterns]))
        if not self.both_passes:
            return admitted
        return admitted[self._by_falling(worth[admitted] + self.position[patterns[admitted]])]

    def _worth(self, base: np.ndarray, patterns: np.ndarray, user: str) -> np.ndarray:
        """Step 4: return what the prices are added to."""
        if not self.tie_width:
            return base
        user_hash = ties.text_hashes([user])
        ranks = np.arange(1, len(base) + 1)
        return base + ties.tie_term(
            self.tie_width, self.tie_slope, user_hash, self.tie_keys[patterns], ranks, self.constraints.k
        )

    def _by_falling(self, priced: np.ndarray) -> np.ndarray:
        return by_falling_score(priced, self.constraints.protect_top)

    def _admitted(self, best_first: np.ndarray) -> np.ndarray:
        """Step 5: return the first k that keep to the limit on newcomers, in the plain order."""
        k = self.constraints.k
        if self.constraints.limits_newcomers:
            is_newcomer = best_first >= k
            best_first = best_first[~is_newcomer | (is_newcomer.cumsum() <= self.constraints.newcomers)]
        admitted = best_first[:k]
        admitted.sort()
        return admitted

    @cached_property
    def _admit_range(self) -> tuple[float, float]:
        return float(self.admit.min()), float(self.admit.max())
