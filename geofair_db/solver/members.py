"""Who belongs to which group, as a sparse matrix of patterns by groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Members:
    """One entry per pattern and group, sorted by both. Items with the same memberships share a pattern.

    Groups may overlap, and may come from several schemes. The last pattern is in none, and marks padding.
    """

    pattern: np.ndarray
    group: np.ndarray
    weight: np.ndarray
    patterns: int
    groups: int

    @classmethod
    def distinct(
        cls, owner: np.ndarray, group: np.ndarray, weight: np.ndarray, owners: int, groups: int
    ) -> tuple[Self, np.ndarray]:
        """Merge owners with the same memberships, and return the matrix with each owner's pattern."""
        mixed = (weight.view(np.uint64) ^ (group.astype(np.uint64) + 1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        signature = np.zeros(owners, dtype=np.uint64)
        np.add.at(signature, owner, mixed ^ (mixed >> np.uint64(32)))
        _, first, pattern_of = np.unique(signature, return_index=True, return_inverse=True)
        kept = np.flatnonzero(first[pattern_of[owner]] == owner)
        kept = kept[np.lexsort((group[kept], pattern_of[owner[kept]]))]
        members = cls(
            pattern_of[owner[kept]], group[kept].astype(np.intp), weight[kept], len(first) + 1, groups
        )
        return members, pattern_of.astype(np.int32)

    def among(self, patterns: np.ndarray, groups: np.ndarray) -> tuple[Self, np.ndarray]:
        """Merge patterns that agree on the marked groups, and drop unmarked ones. Padding stays padding."""
        kept = patterns[self.pattern] & groups[self.group]
        merged, pattern_of = self.distinct(
            self.pattern[kept], self.group[kept], self.weight[kept], self.patterns, self.groups
        )
        pattern_of[-1] = merged.patterns - 1
        return merged, pattern_of

    def blocks(self, layout: np.ndarray) -> Self:
        """Return the block matrix that has a copy of this one wherever `layout` is true."""
        row, column = (index[:, None] for index in np.nonzero(layout))
        pattern, group = (
            (row * self.patterns + self.pattern).ravel(),
            (column * self.groups + self.group).ravel(),
        )
        order, weight = np.argsort(pattern, kind="stable"), np.tile(self.weight, len(row))
        shape = self.patterns * layout.shape[0], self.groups * layout.shape[1]
        return type(self)(pattern[order], group[order], weight[order], *shape)

    def by_pattern(self, values: np.ndarray) -> np.ndarray:
        """Return each pattern's weighted sum of its groups' values."""
        return self._summed(values.take(self.group) * self.weight)

    def prices(self, by_group: np.ndarray, step: float) -> np.ndarray:
        """Like `by_pattern`, for prices in whole steps. Each term is rounded down to a step.

        The sum is then exact, so every engine gets the same, in any order.
        """
        return self._summed(np.floor(by_group.take(self.group) / step * self.weight)) * step

    def by_group(self, amounts: np.ndarray) -> np.ndarray:
        """Share out each pattern's amount, and return each group's sum."""
        return np.bincount(self.group, amounts.take(self.pattern) * self.weight, self.groups).astype(float)

    def entries(self, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the memberships of these patterns: an index into them, the group and the weight."""
        first = self._starts[patterns]
        sizes = self._starts[patterns + 1] - first
        owner = np.repeat(np.arange(len(patterns)), sizes)
        entry = np.arange(len(owner)) + (first - np.cumsum(sizes) + sizes).take(owner)
        return owner, self.group.take(entry), self.weight.take(entry)

    def _summed(self, terms: np.ndarray) -> np.ndarray:
        return np.bincount(self.pattern, terms, self.patterns).astype(float)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.searchsorted(self.pattern, np.arange(self.patterns + 1))
