"""What a model learns from, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

# A trained model: given `start` and `stop`, the scores of those users (rows) for every item (columns).
Scorer = Callable[[int, int], np.ndarray]


@dataclass(frozen=True)
class Training:
    """Distinct user-item pairs, sorted. Users and items are numbered from 0 without gaps.

    `rating` is NaN where the pair carries no opinion.
    """

    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and of items."""
        return int(self.user[-1]) + 1, int(self.item.max()) + 1

    @cached_property
    def popularity(self) -> np.ndarray:
        """The number of users who have seen each item."""
        return np.bincount(self.item).astype(np.float64)

    @cached_property
    def seen(self) -> Any:
        """A sparse matrix of users by items, with a 1 for each pair."""
        from scipy.sparse import csr_matrix

        return csr_matrix((np.ones(len(self.user)), (self.user, self.item)), shape=self.shape)

    def seen_by(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the users and items of the pairs from user `start` to `stop`. User `start` becomes 0."""
        # With bounds of another type, NumPy would first convert all of the ratings.
        bounds = np.array([start, stop], self.user.dtype)
        pairs = slice(*np.searchsorted(self.user, bounds))
        return self.user[pairs] - start, self.item[pairs]


@dataclass(frozen=True)
class SharedScorer:
    """A scorer that gives every user the same scores, so that the items need to be sorted only once."""

    scores: np.ndarray

    def __call__(self, start: int, stop: int) -> np.ndarray:
        return np.tile(self.scores, (stop - start, 1))


def dot_products(user_factors: np.ndarray, item_factors: np.ndarray) -> Scorer:
    """Return the scorer of a factor model. Biases come as extra columns, so a block is one product."""
    by_item = np.ascontiguousarray(item_factors.T, dtype=np.float64)
    return lambda start, stop: user_factors[start:stop] @ by_item
