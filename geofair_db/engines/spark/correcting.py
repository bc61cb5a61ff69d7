"""Fit prices on a sample of users, and correct them until the counts over all users are on target."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from geofair_db.solver import feasibility, held_zeros, statuses
from geofair_db.solver.feasibility import Shortfall
from geofair_db.solver.limits import EXPOSURE, ROUNDING, SLOTS, Limits, Tally
from geofair_db.solver.pool import Pool
from geofair_db.solver.repair import repair
from geofair_db.solver.solution import Solution

MOST_ROUNDS = 8
# A *trial* is an array of 4 x segments x groups. These are its four layers.
ADMIT, POSITION, TIE_WIDTH, TIE_SLOPE = range(4)
PRICES = slice(ADMIT, POSITION + 1)
TIE_TERM = slice(TIE_WIDTH, TIE_SLOPE + 1)
# A segment's *miss* is its worst error in units of the precision, so it has settled once that is at most 1.
SETTLED = 1
# This is added to the miss for a broken floor or cap, so that any trial which keeps them all is better.
BROKEN_PENALTY = 1e3
# Going further inside a range than it asks breaks no rule and only costs score, so it counts this much less.
OVERSHOOT_DISCOUNT = 3
# A limit that is broken by less than this many margins is put down to noise, and its margin is doubled.
NOISE_MARGINS = 4


class AllUsers(Protocol):
    """All users, whose rows stay in Spark. Only counts of their lists can be had."""

    def plain(self, trial: np.ndarray) -> Tally:
        """Count the plain lists, and get ready for trials like this one."""

    def count(self, trial: np.ndarray) -> Tally:
        """Make the lists of a trial, and count them."""

    def extremes(self, standing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Count lists that ignore the scores, and prefer the patterns with a higher `standing`.

        Return the candidates (segments x patterns), and the amounts shown (measures x segments x patterns).
        """


@dataclass(frozen=True)
class Corrected:
    """The rows of outcomes over all users, the trial that gave them, and whether all segments settled."""

    outcomes: pl.DataFrame
    trial: np.ndarray
    settled: bool


def correct(
    pool: Pool, limits: Limits, all_users: AllUsers, precision: float, *, both_passes: bool
) -> Corrected:
    """Shift the sample's limits by what it got wrong about all users, and fit again, until little is wrong.

    If prices give a group 30% in the sample and 29% among all users, the next fit asks the sample for 31%.
    `pool` holds the sample. The last lists that `all_users` made are the best.
    """
    solution = repair(pool, limits, both_passes=both_passes)
    best_trial = _trial(pool, solution)
    plain = all_users.plain(best_trial)
    aim = _Aim(limits, pool.plain, plain, precision, both_passes=both_passes)
    least_miss = np.full(len(limits.segments), np.inf)
    step_size = np.ones(len(limits.segments))
    settled = least_miss <= SETTLED
    for _ in range(MOST_ROUNDS):
        if aim.is_sampled.any():
            solution = repair(pool, aim.for_sample(), both_passes=both_passes, start=solution.prices)
        # No segment affects another, so one that has settled keeps its prices.
        trial = np.where(settled[:, None], best_trial, _trial(pool, solution))
        counts = all_users.count(trial)
        errors = aim.errors(solution, trial, counts)

        is_best = (errors.miss < least_miss) | settled
        best_trial = np.where(is_best[:, None], trial, best_trial)
        least_miss = np.where(settled, least_miss, np.minimum(least_miss, errors.miss))
        settled = least_miss <= SETTLED
        if settled.all():
            break
        # A step that made things worse is followed by shorter ones.
        step_size = np.where(is_best, step_size, step_size / 2)
        aim.adjust(errors, np.where(settled, 0, step_size))
    if not is_best.all():
        counts = all_users.count(best_trial)

    shortfalls = solution.shortfalls
    if shortfalls and aim.is_sampled.any():
        shortfalls = _shortfalls_of_all_users(limits, plain, solution, all_users)
    outcomes = statuses.outcomes(
        limits,
        pool.constraints,
        plain,
        counts,
        held_zeros.marked(pool, shortfalls),
        {"admit_price": best_trial[ADMIT], "position_price": best_trial[POSITION]},
        both_passes=both_passes,
        precision=precision,
        miss_reason="the corrections to the sample did not settle" if aim.is_sampled.any() else None,
    )
    return Corrected(outcomes, best_trial, bool(settled.all()))


@dataclass(frozen=True, kw_only=True)
class _Errors:
    """How a trial did over all users. `miss` is by segment, and the others measures x segments x groups."""

    # How far each share lies outside its range.
    gap: np.ndarray
    # The sample's error that the shift has not yet allowed for.
    drift: np.ndarray
    # The floors and caps that could be met, and are not.
    broken: np.ndarray
    miss: np.ndarray


class _Aim:
    """Where to aim the sample's shares, so that those of all users land in their ranges.

    Arrays of shares are measures x segments x groups.
    """

    def __init__(
        self, limits: Limits, sample_plain: Tally, plain: Tally, precision: float, *, both_passes: bool
    ) -> None:
        self._limits = limits
        self._precision = precision
        self._measures = [SLOTS, EXPOSURE] if both_passes else [SLOTS]
        # Segments x 1. A segment whose users are all in the sample needs no correction.
        self.is_sampled = ~np.isclose(plain.totals[SLOTS], sample_plain.totals[SLOTS], rtol=1e-9)[:, None]
        # A group that is held at its plain share is held at that of all users.
        self._low, self._high = (np.where(limits.held, limits.shares(plain), end) for end in limits.ranges)
        self._true_limits = limits.within(np.array([self._low, self._high]))
        # A floor or a cap must hold to the letter, so we aim this far inside it.
        self._margin = np.where(limits.hard & self.is_sampled, precision / 2, np.zeros(self._low.shape))
        self._shift = self._sampling_error(sample_plain, plain)

    def for_sample(self) -> Limits:
        """Return the limits to fit the sample to."""
        inside = np.minimum(self._margin, (self._high - self._low) / 2)
        low = self._low + self._shift + inside
        high = self._high + self._shift - inside
        return self._limits.within(np.array([low, high]))

    def errors(self, solution: Solution, trial: np.ndarray, counts: Tally) -> _Errors:
        """Judge a trial by its `counts` over all users. `solution` is the sample's."""
        limits = self._limits
        gap = np.abs(self._true_limits.gaps(counts))
        drift = self._sampling_error(solution.lists.tally, counts) - self._shift
        gave_way = np.zeros(limits.free.shape, dtype=bool)
        for shortfall in solution.shortfalls:
            gave_way[shortfall.segment] |= shortfall.proof.gave_way
        broken = limits.hard & ~gave_way & (gap > ROUNDING)

        is_priced = trial[PRICES].any(axis=0)
        overshoot = np.where(limits.hard & is_priced, np.abs(drift) / OVERSHOOT_DISCOUNT, 0)
        # A limit that gave way can come no nearer than where the sample put it.
        error = np.where(gave_way, np.minimum(np.abs(drift), gap), np.maximum(gap, overshoot))
        miss = np.where(self.is_sampled & ~limits.free, error / self._precision + BROKEN_PENALTY * broken, 0)
        return _Errors(gap=gap, drift=drift, broken=broken, miss=miss[self._measures].max(axis=(0, 2)))

    def adjust(self, errors: _Errors, step_size: np.ndarray) -> None:
        """Allow for this part of each segment's drift, and aim further inside limits that noise broke."""
        broken_by_noise = errors.broken & (errors.gap < NOISE_MARGINS * self._margin)
        self._margin = np.where(broken_by_noise, 2 * self._margin, self._margin)
        self._shift = self._shift + step_size[:, None] * errors.drift

    def _sampling_error(self, of_sample: Tally, of_all: Tally) -> np.ndarray:
        difference = np.nan_to_num(self._limits.shares(of_sample) - self._limits.shares(of_all))
        return np.where(self.is_sampled, difference, 0)


def _trial(pool: Pool, solution: Solution) -> np.ndarray:
    return np.array(np.broadcast_arrays(*solution.prices, pool.tie_width[:, None], pool.tie_slope[:, None]))


def _shortfalls_of_all_users(
    limits: Limits, plain: Tally, solution: Solution, all_users: AllUsers
) -> list[Shortfall]:
    """Prove afresh which limits are out of reach, since all users might reach what the sample cannot.

    The sample's proofs only show which patterns to prefer in looking for the most that lists can hold.
    """
    group_weights = np.zeros(limits.free.shape)
    for shortfall in solution.shortfalls:
        group_weights[shortfall.segment] += shortfall.proof.weights
    pattern_weights = np.array([limits.members.by_pattern(weights) for weights in group_weights])
    order, standing = feasibility.chain_order(pattern_weights)
    supply, shown = all_users.extremes(standing)
    # The most that the first n patterns of that order can get together.
    most = np.take_along_axis(shown, order[None], axis=2).cumsum(axis=2)
    low, high = limits.amounts(plain)
    return [
        Shortfall(segment, measure, proof)
        for measure, segment in sorted({(each.measure, each.segment) for each in solution.shortfalls})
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
