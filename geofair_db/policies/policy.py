"""What a repair is asked to achieve, and under which rules."""

from dataclasses import dataclass

import numpy as np

from geofair_db import rank_weights
from geofair_db.solver.lists import ListConstraints
from geofair_db.text import quoted


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The options of a repair. policies/policy_options.py fills in their defaults."""

    schemes: tuple[str, ...]
    basis: str
    per_segment: bool
    k: int
    passes: str
    tolerance: float
    protect_top: int
    max_changes: int | None
    # "score" to give up the least score, or "relative" to divide each user's scores by their best first.
    loss: str
    rank_weights: str

    @property
    def scheme(self) -> str:
        """The schemes as results name them."""
        return ", ".join(self.schemes)

    @property
    def constraints(self) -> ListConstraints:
        return ListConstraints(self.k, self.protect_top, self.max_changes)

    @property
    def both_passes(self) -> bool:
        return self.passes == "both"

    @property
    def relative(self) -> bool:
        return self.loss == "relative"

    @property
    def weights(self) -> np.ndarray:
        return rank_weights.weights(self.rank_weights, self.k)


def named(schemes: tuple[str, ...]) -> str:
    """Return some schemes for a sentence.

    >>> print(named(("eu", "genre")))
    schemes "eu", "genre"
    """
    return f"scheme{'s' * (len(schemes) > 1)} {', '.join(map(quoted, schemes))}"
