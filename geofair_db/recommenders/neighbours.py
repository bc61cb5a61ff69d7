"""UserKNN and ItemKNN on who has seen what. The similarities stay sparse."""

from typing import Any

import numpy as np

from geofair_db.recommenders.stopwatch import Stopwatch
from geofair_db.recommenders.training import Scorer, Training


def userknn(
    training: Training, seed: int, watch: Stopwatch, *, popularity_weight: float, **nearness: Any
) -> Scorer:
    """Score an item by the summed similarity of those of the user's neighbours who have seen it."""
    similar = _nearest_columns(training.seen.T, watch, **nearness)
    return _products(similar, training.seen, training, popularity_weight)


def itemknn(
    training: Training, seed: int, watch: Stopwatch, *, popularity_weight: float, **nearness: Any
) -> Scorer:
    """Score an item by its summed similarity to those of the user's items that have it as a neighbour."""
    similar = _nearest_columns(training.seen, watch, **nearness)
    return _products(training.seen, similar, training, popularity_weight)


def _nearest_columns(seen: Any, watch: Stopwatch, *, neighbours: int, shrinkage: float) -> Any:
    """Return each column's nearest others by `shared / sqrt((count_a + shrinkage) * (count_b + shrinkage))`.

    That is the cosine when `shrinkage` is 0, under which two rare items with one user in common look alike.
    """
    from implicit.nearest_neighbours import ItemItemRecommender

    weighted = seen.tocsr(copy=True)
    weighted.data /= np.sqrt(np.bincount(weighted.indices) + shrinkage)[weighted.indices]
    # A column is its own nearest, which only ever scores seen items.
    model = ItemItemRecommender(K=min(neighbours + 1, seen.shape[1]))
    with watch.fitting():
        model.fit(weighted, show_progress=False)
    return model.similarity


def _products(left: Any, right: Any, training: Training, popularity_weight: float) -> Scorer:
    """Add to the neighbours' evidence a prior: `popularity_weight` times the item's share of users.

    Long histories outweigh it. Short ones lean on it, and items that no neighbour speaks for follow by
    popularity instead of tying at zero.
    """
    prior = popularity_weight * training.popularity / training.shape[0]

    def score(start: int, stop: int) -> np.ndarray:
        scores = (left[start:stop] @ right).toarray()
        scores += prior
        return scores

    return score
