"""Who belongs to which group, as a sparse table of patterns by groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Members:
    """One entry per pattern and group, sorted by pattern. Items with the same memberships share a pattern.

    Segments are fitted side by side, so a *cell* is a pattern within a segment: `segment * patterns +
    pattern`.
    """

    pattern: np.ndarray
    group: np.ndarray
    weight: np.ndarray
    groups: int

    @cached_property
    def patterns(self) -> int:
        return int(self.pattern[-1]) + 1

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.searchsorted(self.pattern, np.arange(self.patterns + 1))

    def whole_mean(self, numbers: np.ndarray) -> np.ndarray:
        """Return each cell's weighted mean of whole numbers given by segment and group.

        Each term is rounded down, so the sum is exact and every engine gets the same, in any order.
        """
        return np.add.reduceat(
            np.floor(numbers[:, self.group] * self.weight), self._starts[:-1], axis=1
        ).ravel()

    def prices(self, by_group: np.ndarray, step: float) -> np.ndarray:
        """Return each cell's price, given the groups' prices in multiples of a step."""
        return self.whole_mean(by_group / step) * step

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Return each cell's weighted mean of values given by segment and group."""
        return np.add.reduceat(values[:, self.group] * self.weight, self._starts[:-1], axis=1).ravel()

    def by_group(self, amounts: np.ndarray) -> np.ndarray:
        """Share out each cell's amount, and return the sums by segment and group."""
        parts = amounts.reshape(-1, self.patterns)[:, self.pattern] * self.weight
        places = np.arange(len(parts))[:, None] * self.groups + self.group
        return np.bincount(places.ravel(), parts.ravel(), len(parts) * self.groups).reshape(-1, self.groups)

    def entries(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the memberships of these cells: an index into them, the group and the weight."""
        patterns = cells % self.patterns
        first = self._starts[patterns]
        owner, entry = spans(first, self._starts[patterns + 1] - first)
        return owner, self.group.take(entry), self.weight.take(entry)


def spans(starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every position in these ranges, with the number of its range.

    >>> [part.tolist() for part in spans(np.array([7, 2]), np.array([1, 2]))]
    [[0, 1, 1], [7, 2, 3]]
    """
    owner = np.repeat(np.arange(len(starts)), sizes)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(sizes) + sizes).take(owner)


def distinct_patterns(
    owner: np.ndarray, group: np.ndarray, weight: np.ndarray, groups: int
) -> tuple[Members, np.ndarray]:
    """Merge owners with the same memberships, and return the table with each owner's pattern.

    Owners count from 0 without gaps, and entries are sorted by owner and group. The table ends with a pattern
    for padding.
    """
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    mixed = (weight.view(np.uint64) ^ (group.astype(np.uint64) + 1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    signature = np.add.reduceat(mixed ^ (mixed >> np.uint64(32)), starts)
    _, first, pattern_of = np.unique(signature, return_index=True, return_inverse=True)
    kept = np.flatnonzero(first[pattern_of[owner]] == owner)
    kept = kept[np.argsort(pattern_of[owner[kept]], kind="stable")]
    pattern = np.concatenate([pattern_of[owner[kept]], [len(first)]])
    group, weight = np.pad(group[kept].astype(np.intp), (0, 1)), np.pad(weight[kept], (0, 1))
    return Members(pattern, group, weight, groups), pattern_of
