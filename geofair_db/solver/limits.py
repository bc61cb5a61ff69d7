"""The shares that each group must get, and how amounts of slots and exposure turn into shares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from geofair_db.solver.members import Members
from geofair_db.text import quoted
from geofair_db.unlabelled import UNKNOWN

# The two measures, which are the first axis of tallies and limits.
SLOTS = 0
EXPOSURE = 1
# A share this near to a limit is on it, as in the views: sums of fractions are not exact.
ROUNDING = 1e-12
# A share this near to an exact target has met it.
MET = 1e-4
# If the labelled slots are no more than this part of all, they are rounding, and there are none.
EMPTY_BASE = 1e-9


@dataclass(frozen=True)
class Tally:
    """Amounts as measures x segments x groups, and totals as measures x segments.

    The top slot's exposure is 1.
    """

    amounts: np.ndarray
    totals: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A range of shares for each segment and group. A share of NaN, or 0 to 1, leaves a group free.

    Groups are named by scheme and name. Each scheme's last is `unknown`, which is held where it was.
    """

    members: Members
    groups: list[tuple[str, str]]
    segments: list[str | None]
    # Segments x groups.
    min_share: np.ndarray
    max_share: np.ndarray
    # The user's own targets are shares of all slots, and the built-in ones of labelled slots.
    of_all_slots: bool
    tolerance: float = 0.0
    # `ranges` that take the place of the policy's own, to make up for a log or for a sample.
    instead: np.ndarray | None = None

    @cached_property
    def held(self) -> np.ndarray:
        """Mark the groups `unknown`."""
        return np.array([name == UNKNOWN for _, name in self.groups])

    @cached_property
    def scheme(self) -> np.ndarray:
        """The number of each group's scheme."""
        return np.cumsum(self.held) - self.held

    @property
    def scheme_count(self) -> int:
        return int(self.held.sum())

    @cached_property
    def ranges(self) -> np.ndarray:
        """The lowest and highest shares, as 2 x measures x segments x groups. No limit is infinite."""
        if self.instead is not None:
            return self.instead
        exact = self.min_share == self.max_share
        low = np.where(exact | (self.min_share > 0), self.min_share - self.tolerance, -np.inf)
        high = np.where(exact | (self.max_share < 1), self.max_share + self.tolerance, np.inf)
        return np.array([[low, low], [high, high]])

    @cached_property
    def free(self) -> np.ndarray:
        """Mark the groups without a rule. Like `hard` and `closed`, it is segments x groups."""
        low, high = self.ranges
        return (np.isinf(low) & np.isinf(high)).all(axis=0) & ~self.held

    @cached_property
    def hard(self) -> np.ndarray:
        """Mark the floors, caps and bans, which must hold exactly. Exact targets need only be near."""
        exact = (self.min_share == self.max_share) & (self.tolerance == 0)
        banned = (self.max_share == 0) & self.of_all_slots
        return ~self.free & ~self.held & (~exact | banned)

    @cached_property
    def closed(self) -> np.ndarray:
        """Mark the groups of schemes whose targets are exact and add up to all slots.

        There one group's shortfall is another's excess, and only differences between prices matter.
        """
        closed = np.zeros(self.free.shape, dtype=bool)
        exact = (self.min_share == self.max_share) & (self.tolerance == 0)
        for scheme in range(self.scheme_count):
            in_scheme = self.scheme == scheme
            all_exact = exact[:, in_scheme & ~self.held].all(axis=1, keepdims=True)
            # Each item counts once, unless groups overlap. The last pattern is padding.
            counts_items_once = np.allclose(self.members.by_pattern(in_scheme)[:-1], 1)
            closed[:, in_scheme] = all_exact & counts_items_once
        return closed

    def name(self, group: int) -> str:
        """Return a group's name for a message, with its scheme if there are several."""
        scheme, name = self.groups[group]
        return f"{quoted(name)} of {quoted(scheme)}" if self.scheme_count > 1 else quoted(name)

    def part(self, segments: slice) -> Self:
        """Return the limits of some segments."""
        return replace(
            self,
            segments=self.segments[segments],
            min_share=self.min_share[segments],
            max_share=self.max_share[segments],
            instead=self.ranges[:, :, segments],
        )

    def base(self, tally: Tally) -> np.ndarray:
        """Return what each group's share is a share of. That of `unknown` is always of all slots."""
        unlabelled = tally.amounts[..., self.held][..., self.scheme]
        return tally.totals[..., None] - np.where(self.held | self.of_all_slots, 0, unlabelled)

    def shares(self, tally: Tally) -> np.ndarray:
        """Return visibility and exposure as the views give them. They are NaN where no slot has a label."""
        base = self.base(tally)
        has_base = base > EMPTY_BASE * tally.totals[..., None]
        return tally.amounts / np.where(has_base, base, np.nan)

    def gaps(self, tally: Tally) -> np.ndarray:
        """Return the distance from each share to its range, or 0 where either is missing."""
        shares = self.shares(tally)
        return np.nan_to_num(shares - np.clip(shares, *self.ranges))

    def amounts(self, plain: Tally) -> np.ndarray:
        """Return the ranges as amounts, given the tally of the plain lists."""
        limited = np.isfinite(self.ranges)
        shares = np.where(limited, self.ranges, 0)
        # Unlabelled items stay as in the plain lists, unless they have been given a share.
        held_amounts = np.where(limited[0], shares[0] * plain.totals[..., None], plain.amounts)
        base = self.base(Tally(held_amounts, plain.totals))
        without_share = np.where(self.held, held_amounts, self.ranges)
        return np.where(limited, shares * base, without_share)

    def within(self, ranges: np.ndarray) -> Self:
        """Return these limits with other ranges, as far as shares can go."""
        return replace(self, instead=np.where(np.isinf(ranges), ranges, ranges.clip(0, 1)))
