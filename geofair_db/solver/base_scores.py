"""Turn the model's scores into those that prices are added to, whose loss the fit makes least."""

from dataclasses import dataclass

import numpy as np

from geofair_db.solver.log_odds import log_odds


@dataclass(frozen=True, kw_only=True)
class BaseScores:
    """How a pool's scores become base scores. Within a user's list, a higher score never gets a lower one.

    >>> base = BaseScores(units=np.array([1.0, 4.0]), holds_zeros=True)
    >>> base.of(np.array([2.0, 2.0, 0.0]), np.array([0, 1, 1])).tolist()
    [2.0, 0.5, -inf]
    """

    # By user, what the scores are divided by. It is 1 except under relative loss.
    units: np.ndarray
    as_log_odds: bool = False
    # Whether a score of exactly 0 becomes -inf, so that no price moves it. No score may then be negative.
    holds_zeros: bool = False

    def of(self, scores: np.ndarray, users: np.ndarray) -> np.ndarray:
        """Return the base scores. `users` says whose each score is. Padding stays at -inf."""
        if self.as_log_odds:
            base = np.where(scores > -np.inf, log_odds(scores), -np.inf)
        else:
            base = scores / self.units[users]
        if self.holds_zeros:
            base[scores == 0] = -np.inf
        return base
