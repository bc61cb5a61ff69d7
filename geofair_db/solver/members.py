"""Who belongs to which group, as a sparse matrix of patterns by groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Members:
    """One entry per pattern and group, sorted by both. Items with the same memberships share a pattern.

    Groups may overlap, and may come from several schemes. The last pattern is in none, and marks padding.
    Here pattern 0 is in group 0, and pattern 1 is a co-production of groups 0 and 1:

    >>> members = Members(np.array([0, 1, 1]), np.array([0, 0, 1]), np.array([1, 0.5, 0.5]), 3, 2)
    >>> members.by_pattern(np.array([2.0, 6.0])).tolist()
    [2.0, 4.0, 0.0]
    >>> members.by_group(np.array([10.0, 4.0, 0.0])).tolist()
    [12.0, 2.0]
    """

    # By entry.
    pattern: np.ndarray
    group: np.ndarray
    weight: np.ndarray
    # The shape of the matrix.
    patterns: int
    groups: int

    @classmethod
    def distinct(
        cls, owner: np.ndarray, group: np.ndarray, weight: np.ndarray, owners: int, groups: int
    ) -> tuple[Self, np.ndarray]:
        """Merge owners with the same memberships, and return the matrix with each owner's pattern.

        The three arrays have one entry per membership. An owner is an item, or anything else with groups.
        """
        signature = np.zeros(owners, dtype=np.uint64)
        np.add.at(signature, owner, _membership_hashes(group, weight))
        _, first_owner, pattern_of = np.unique(signature, return_index=True, return_inverse=True)
        # Each pattern takes the memberships of its first owner.
        pattern = pattern_of[owner]
        kept = np.flatnonzero(first_owner[pattern] == owner)
        kept = kept[np.lexsort((group[kept], pattern[kept]))]
        members = cls(pattern[kept], group[kept].astype(np.intp), weight[kept], len(first_owner) + 1, groups)
        return members, pattern_of.astype(np.int32)

    def restricted(self, patterns: np.ndarray, groups: np.ndarray) -> tuple[Self, np.ndarray]:
        """Keep the marked patterns and groups, and merge patterns that then agree. Padding stays padding.

        The second result is each old pattern's new number.
        """
        kept = patterns[self.pattern] & groups[self.group]
        merged, pattern_of = self.distinct(
            self.pattern[kept], self.group[kept], self.weight[kept], self.patterns, self.groups
        )
        pattern_of[-1] = merged.patterns - 1
        return merged, pattern_of

    def tiled(self, layout: np.ndarray) -> Self:
        """Return the block matrix that has a copy of this one wherever `layout` is true, like `np.kron`."""
        block_row, block_column = np.nonzero(layout)
        pattern = (block_row[:, None] * self.patterns + self.pattern).ravel()
        group = (block_column[:, None] * self.groups + self.group).ravel()
        weight = np.tile(self.weight, len(block_row))
        order = np.argsort(pattern, kind="stable")
        return type(self)(
            pattern[order],
            group[order],
            weight[order],
            patterns=self.patterns * layout.shape[0],
            groups=self.groups * layout.shape[1],
        )

    def by_pattern(self, values: np.ndarray) -> np.ndarray:
        """Return each pattern's weighted sum of its groups' values."""
        return self._sum_by_pattern(values.take(self.group) * self.weight)

    def prices(self, by_group: np.ndarray, step: float) -> np.ndarray:
        """Like `by_pattern`, for prices in whole steps. Each term is rounded down to a step.

        The sum is then exact, so every engine gets the same, in any order.
        """
        whole_steps = np.floor(by_group.take(self.group) / step * self.weight)
        return self._sum_by_pattern(whole_steps) * step

    def by_group(self, amounts: np.ndarray) -> np.ndarray:
        """Share out each pattern's amount, and return each group's sum."""
        return np.bincount(self.group, amounts.take(self.pattern) * self.weight, self.groups).astype(float)

    def entries(self, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the memberships of these patterns: an index into them, the group and the weight."""
        first_entry = self._starts[patterns]
        sizes = self._starts[patterns + 1] - first_entry
        owner = np.repeat(np.arange(len(patterns)), sizes)
        first_in_result = np.cumsum(sizes) - sizes
        entry = np.arange(len(owner)) + (first_entry - first_in_result).take(owner)
        return owner, self.group.take(entry), self.weight.take(entry)

    def _sum_by_pattern(self, terms: np.ndarray) -> np.ndarray:
        return np.bincount(self.pattern, terms, self.patterns).astype(float)

    @cached_property
    def _starts(self) -> np.ndarray:
        """The first entry of each pattern, and then the number of entries."""
        return np.searchsorted(self.pattern, np.arange(self.patterns + 1))


def _membership_hashes(group: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Mix each group and weight into 64 bits, with multipliers from SplitMix64. Their sum names a set."""
    mixed = weight.view(np.uint64) ^ (group.astype(np.uint64) + 1)
    mixed = mixed * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed ^ (mixed >> np.uint64(32))
