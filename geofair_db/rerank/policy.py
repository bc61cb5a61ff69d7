"""What a re-rank is asked to achieve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geofair_db.rerank.lists import Rails
from geofair_db.rerank.members import Members


@dataclass(frozen=True)
class Policy:
    """A range of shares for each segment and group, and the rails that hold for every list.

    The last group is `unknown`, which is held where it was. A share of NaN, or 0 to 1, leaves a group free.
    """

    members: Members
    groups: list[str]
    segments: list[str | None]
    min_share: np.ndarray
    max_share: np.ndarray
    # The user's own targets are shares of all slots, and the built-in ones of labelled slots.
    of_all_slots: bool
    rails: Rails
    both_passes: bool = True
    tolerance: float = 0.0
    # Added to the shares aimed at, for visibility and for exposure, when a sample stands in for all users.
    correction: tuple[np.ndarray | float, np.ndarray | float] = (0.0, 0.0)

    @cached_property
    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest share that the tolerance allows, without bound where there is no limit."""
        exact = self.min_share == self.max_share
        low = np.where(exact | (self.min_share > 0), self.min_share - self.tolerance, -np.inf)
        high = np.where(exact | (self.max_share < 1), self.max_share + self.tolerance, np.inf)
        return low, high

    @cached_property
    def free(self) -> np.ndarray:
        low, high = self.shares
        return np.isinf(low) & np.isinf(high) & (np.arange(len(self.groups)) < len(self.groups) - 1)

    @cached_property
    def has_ranges(self) -> bool:
        low, high = self.shares
        return bool(((low < high) & ~self.free)[:, :-1].any())

    @cached_property
    def anchor(self) -> np.ndarray:
        """Mark each segment's largest group, where no group is free and only differences in price matter."""
        sums = np.bincount(self.members.pattern, self.members.weight)[:-1]
        largest = np.eye(len(self.groups))[np.nan_to_num(self.min_share + self.max_share).argmax(axis=1)]
        return largest * (~self.free.any(axis=1, keepdims=True) & np.allclose(sums, 1))

    def base(self, amounts: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Return what each group's share is a share of. That of `unknown` is always of all slots."""
        base = np.repeat(
            (total if self.of_all_slots else total - amounts[:, -1])[:, None], len(self.groups), 1
        )
        base[:, -1] = total
        return base

    def limits(self, plain: np.ndarray, total: np.ndarray, kind: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the ranges as amounts of slots (`kind` 0) or exposure (1), given the plain ones."""
        base = self.base(plain, total)
        # An amount lies between 0 and the total, so a limit at -1 or 2 times the total never binds.
        low, high = (
            np.where(
                np.isinf(share), beyond * total[:, None], np.nan_to_num(share, posinf=0, neginf=0) * base
            )
            for share, beyond in zip(self.shares, (-1, 2), strict=True)
        )
        low[:, -1] = high[:, -1] = plain[:, -1]
        shift = self.correction[kind] * total[:, None]
        return low + shift, high + shift
