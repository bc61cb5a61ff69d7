"""What a repair is asked to achieve, and under which rules."""

from dataclasses import dataclass

import numpy as np

from geofair_db import rank_weights
from geofair_db.solver.lists import ListConstraints
from geofair_db.text import quoted

# In the order of the first axis of the solver's arrays.
MEASURES = ("visibility", "exposure")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The options of a repair, with their defaults filled in. geofair_reranks stores one for each run."""

    schemes: tuple[str, ...]
    basis: str
    k: int
    rank_weights: str
    per_segment: bool = False
    passes: str = "both"
    tolerance: float = 0.0
    protect_top: int = 0
    max_changes: int | None = None
    # "score" to give up the least score, "relative" to divide each user's scores by their best first, or
    # "log-odds" to take ln(p / (1 - p)) of them first.
    loss: str = "score"

    @property
    def scheme(self) -> str:
        """The schemes as results name them."""
        return ", ".join(self.schemes)

    @property
    def constraints(self) -> ListConstraints:
        """What each user's list must keep to."""
        return ListConstraints(self.k, self.protect_top, self.max_changes)

    @property
    def both_passes(self) -> bool:
        return self.passes == "both"

    @property
    def measures(self) -> tuple[str, ...]:
        """The measures that a repair aims at. Pass 1 alone leaves exposure as it falls."""
        return MEASURES if self.both_passes else MEASURES[:1]

    @property
    def relative(self) -> bool:
        return self.loss == "relative"

    @property
    def log_odds(self) -> bool:
        return self.loss == "log-odds"

    @property
    def weights(self) -> np.ndarray:
        """The exposure of ranks 1 to k."""
        return rank_weights.weights(self.rank_weights, self.k)


def named(schemes: tuple[str, ...]) -> str:
    """Return some schemes for a sentence.

    >>> print(named(("eu", "genre")))
    schemes "eu", "genre"
    """
    noun = "schemes" if len(schemes) > 1 else "scheme"
    return f"{noun} {', '.join(map(quoted, schemes))}"
