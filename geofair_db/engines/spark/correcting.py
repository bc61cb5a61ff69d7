"""Fit prices on a sample of users, and correct them until the counts over all users are on target."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from geofair_db.solver import feasibility, statuses
from geofair_db.solver.feasibility import Shortfall
from geofair_db.solver.limits import ROUNDING, SLOTS, Limits, Tally
from geofair_db.solver.pool import Pool
from geofair_db.solver.repair import repair
from geofair_db.solver.solution import Solution

MOST_ROUNDS = 8


class AllUsers(Protocol):
    """All users, of whom only counts can be had.

    A trial is by segment and group: the admit price, the position price, and the tie term's width and slope.
    """

    def plain(self, trial: np.ndarray) -> Tally:
        """Count the plain lists, and get ready for trials like this one."""

    def count(self, trial: np.ndarray) -> Tally:
        """Make the lists of a trial, and count them."""

    def extremes(self, standing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's supply, and its slots and exposure in lists that go by `standing` alone."""


@dataclass(frozen=True)
class Corrected:
    """The rows of outcomes over all users, and whether every segment came to rest."""

    outcomes: pl.DataFrame
    settled: bool


def correct(
    pool: Pool, limits: Limits, all_users: AllUsers, precision: float, *, both_passes: bool
) -> Corrected:
    """Shift the sample's limits by what it got wrong about all users, and fit again, until little is wrong.

    The last lists that `all_users` made are the best.
    """
    made = repair(pool, limits, both_passes=both_passes)
    plain, measures = all_users.plain(_trial(pool, made)), slice(1 + both_passes)
    partial = ~np.isclose(plain.totals[SLOTS], pool.plain.totals[SLOTS], rtol=1e-9)[:, None]
    low, high = (np.where(limits.held, limits.shares(plain), end) for end in limits.ranges)
    whole = limits.within(np.array([low, high]))
    margin = np.where(limits.hard & partial, precision / 2, np.zeros(low.shape))

    def error(sample: Tally, true: Tally) -> np.ndarray:
        return np.nan_to_num(limits.shares(sample) - limits.shares(true)) * partial

    shift, best = error(pool.plain, plain), _trial(pool, made)
    least, stride = np.full(len(partial), np.inf), np.ones(len(partial))
    for _ in range(MOST_ROUNDS):
        if partial.any():
            inside = np.minimum(margin, (high - low) / 2)
            shifted = limits.within(np.array([low + shift + inside, high + shift - inside]))
            made = repair(pool, shifted, both_passes=both_passes, start=made.prices)
        # No segment affects another, so one that has come to rest keeps its prices.
        trial = np.where((least <= 1)[:, None], best, _trial(pool, made))
        counts = all_users.count(trial)
        gap, drift = np.abs(whole.gaps(counts)), error(made.lists.tally, counts) - shift
        # A limit that gave way can come no nearer than where the sample put it.
        yielded = np.zeros(limits.free.shape, dtype=bool)
        for each in made.shortfalls:
            yielded[each.segment] |= each.proof.gave_way
        broken = limits.hard & ~yielded & (gap > ROUNDING)
        # Going further inside a range than it asks breaks no rule, and only costs score.
        waste = np.where(limits.hard & trial[:2].any(axis=0), np.abs(drift) / 3, 0)
        miss = np.where(yielded, np.minimum(np.abs(drift), gap), np.maximum(gap, waste)) / precision
        miss = np.where(partial & ~limits.free, miss + 1e3 * broken, 0)[measures].max(axis=(0, 2))
        better = (miss < least) | (least <= 1)
        best, least = (
            np.where(better[:, None], trial, best),
            np.where(least <= 1, least, np.minimum(least, miss)),
        )
        if (least <= 1).all():
            break
        margin = np.where(broken & (gap < 4 * margin), 2 * margin, margin)
        # A step that made things worse is followed by shorter ones.
        stride = np.where(better, stride, stride / 2)
        shift = shift + np.where(least <= 1, 0, stride)[:, None] * drift
    counts = counts if better.all() else all_users.count(best)
    shortfalls = (
        _proved(limits, plain, made, all_users) if partial.any() and made.shortfalls else made.shortfalls
    )
    outcomes = statuses.outcomes(
        limits,
        pool.constraints,
        plain,
        counts,
        shortfalls,
        {"admit_price": best[0], "position_price": best[1]},
        both_passes=both_passes,
        precision=precision,
        miss_reason="the corrections to the sample did not settle" if partial.any() else None,
    )
    return Corrected(outcomes, bool((least <= 1).all()))


def _trial(pool: Pool, made: Solution) -> np.ndarray:
    return np.array(np.broadcast_arrays(*made.prices, pool.tie_width[:, None], pool.tie_slope[:, None]))


def _proved(limits: Limits, plain: Tally, made: Solution, all_users: AllUsers) -> list[Shortfall]:
    """What the sample cannot reach, all users might. Its proofs only show where to look for theirs."""
    weights, (low, high) = np.zeros(limits.free.shape), limits.amounts(plain)
    for each in made.shortfalls:
        weights[each.segment] += each.proof.weights
    order, standing = feasibility.chain_order(np.array([limits.members.by_pattern(own) for own in weights]))
    supply, greediest = all_users.extremes(standing)
    most = np.take_along_axis(greediest, order[None], axis=2).cumsum(axis=2)
    return [
        Shortfall(segment, measure, proof)
        for measure, segment in sorted({(each.measure, each.segment) for each in made.shortfalls})
        for proof in feasibility.proofs(
            limits.members,
            supply[segment],
            plain.totals[measure, segment],
            [(order[segment], most[measure, segment])],
            low[measure, segment],
            high[measure, segment],
            limits.held,
        )
    ]
