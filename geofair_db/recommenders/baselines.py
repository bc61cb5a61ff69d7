"""The two models that learn nothing about a user."""

import numpy as np

from geofair_db.recommenders.stopwatch import Stopwatch
from geofair_db.recommenders.training import Scorer, SharedScorer, Training


def mostpop(training: Training, seed: int, watch: Stopwatch) -> Scorer:
    """Score an item by its number of training users."""
    return SharedScorer(training.popularity)


def random(training: Training, seed: int, watch: Stopwatch) -> Scorer:
    """Score each pair by a uniform draw, which does not depend on how the users are cut into blocks."""
    items = training.shape[1]

    def score(start: int, stop: int) -> np.ndarray:
        stream = np.random.PCG64(seed).advance(start * items)
        return np.random.Generator(stream).random((stop - start, items))

    return score
