"""Some segments that are fitted side by side: their subproblem, and what of their limits can be reached.

Segments share each sort and each programme. One at a time, they would take 2 to 8 times as long.
"""

from itertools import pairwise

import numpy as np

from geofair_db.solver import feasibility, ties
from geofair_db.solver.feasibility import Shortfall
from geofair_db.solver.fit import FitResult, fit
from geofair_db.solver.goal import by_segment
from geofair_db.solver.indexing import blocks, index_type, opens_run
from geofair_db.solver.limits import EXPOSURE, SLOTS, Limits, Tally
from geofair_db.solver.members import Members
from geofair_db.solver.pool import COMMON_SHARE, Pool
from geofair_db.solver.precision import NEAR_SLOTS, goal_for
from geofair_db.solver.subproblem import Subproblem

# Once a scarce group has enough candidates, its price starts again from at most this many scales.
RESTART_SCALES = 2
# A limit that gives way by less than this amount has not moved.
UNMOVED = 0.01
# Segments are fitted side by side until they have about this many rules between them.
RULES_PER_BATCH = 700
# This many groups or patterns without a rule take about as much time as one rule.
IDLE_PER_RULE = 100


class SegmentBatch:
    """`prices` is measures x segments x groups, and each fit starts where the last one ended."""

    def __init__(self, pool: Pool, limits: Limits, segments: slice) -> None:
        self.pool = pool
        self.segments = segments
        self.limits = limits.part(segments)
        self.plain = Tally(pool.plain.amounts[:, segments], pool.plain.totals[:, segments])
        users_by_segment = pool.users[segments]
        has_everyone = len(users_by_segment) == len(pool.users)
        self.users = slice(None) if has_everyone else np.concatenate(users_by_segment)
        self.prices = np.zeros((1, *self.limits.free.shape))
        self.shortfalls: list[Shortfall] = []

        # The lowest and the highest amounts, as asked for and as they can be reached.
        # Each is 2 x measures x segments x groups.
        self._asked = self.limits.amounts(self.plain)
        self._feasible = self._asked
        self._segment_of_user = pool.segment[self.users] - segments.start
        # The segments whose limits may be out of reach, and weights on the groups that may prove it.
        self._in_doubt = np.zeros(len(users_by_segment), dtype=bool)
        self._proof_directions: list[np.ndarray] = []

    def cells(self, pattern: np.ndarray, prices: np.ndarray) -> tuple[np.ndarray, Members, Members]:
        """Return the cells of these users' rows, the groups of each cell, and the same for one segment.

        There are cells only for patterns that the users have, and that the limits or the prices tell apart.
        """
        present = np.zeros(self.pool.members.patterns, dtype=bool)
        for block in blocks(*pattern.shape):
            present[pattern[block].astype(np.intp)] = True
        groups_that_matter = (~self.limits.free | prices.any(axis=0)).any(axis=0)
        members, merged_pattern = self.pool.members.restricted(present, groups_that_matter)

        segment_count = len(self.limits.segments)
        cell_type = index_type(segment_count * members.patterns)
        merged_pattern = merged_pattern.astype(cell_type)
        first_cell = (members.patterns * self._segment_of_user[:, None]).astype(cell_type)
        cell = np.empty(pattern.shape, cell_type)
        for block in blocks(*pattern.shape):
            cell[block] = first_cell[block] + merged_pattern.take(pattern[block])
        return cell, members.tiled(np.eye(segment_count)), members

    def set_candidates(self, worth: np.ndarray, pattern: np.ndarray, measures: list[int]) -> None:
        """Make the subproblem for these measures. The two arrays are the batch's users x candidates."""
        pool = self.pool
        segment_count = len(self.limits.segments)
        cell, cell_members, self._segment_members = self.cells(pattern, self.prices)
        self.subproblem = Subproblem(
            worth=worth,
            cell=cell,
            segment=self._segment_of_user,
            traffic=None if pool.traffic is None else pool.traffic[self.users],
            members=cell_members,
            segments=segment_count,
            constraints=pool.constraints,
            exposure=pool.exposure,
            scale=pool.scale[self.segments],
            price_step=pool.price_step,
            measures=measures,
            in_order=not pool.has_tie_terms,
        )
        self._pattern_supply = self.subproblem.supply()
        self._group_supply = cell_members.by_group(self._pattern_supply.ravel()).reshape(segment_count, -1)
        self._chains: list[feasibility.Chain] = []
        self._feasibility_checked = False

    def settle(self, share_tolerance: float, *, rough: bool) -> None:
        """Fit the prices to limits that can be met. While unread candidates could move those, fit roughly."""
        measures = self.subproblem.measures
        if not self._feasibility_checked:
            self._check_new_candidates()
        while True:
            awaits_candidates = SLOTS in measures and self.pool.has_unread(self.scarce_patterns())
            result = self._fit(share_tolerance, rough=rough or awaits_candidates)
            self.prices = result.prices
            if result.settled.all() or awaits_candidates:
                return

            # Prices that do not settle run off in the direction of a proof. Try the position prices as one,
            # and the admit prices, which are the sum over measures.
            self._in_doubt |= ~result.settled
            self._proof_directions += list(np.cumsum(result.last_prices[::-1], axis=0))
            before = self._feasible
            self.make_feasible(measures)
            moved = ~np.isclose(self._feasible, before, rtol=0, atol=UNMOVED)
            gave_way = by_segment(np.any, moved.any(axis=0))
            if not gave_way.any():
                return
            self.prices = np.where(gave_way[:, None], 0, self.prices)

    def make_feasible(self, measures: list[int]) -> None:
        """Bring the limits of these measures within reach, in the segments where that is in doubt."""
        self._feasibility_checked = True
        self.shortfalls = [each for each in self.shortfalls if each.measure not in measures]
        self._feasible = self._asked.copy()
        # Slots come first, since exposure follows where they give way.
        for measure in range(max(measures) + 1):
            if measure in measures:
                # An exact target that is short by less than a slot is as good as met.
                least_supply = self._feasible[0, measure] - np.where(self.limits.hard, 0, 1)
                self._in_doubt |= (self._group_supply < least_supply).any(axis=1)
                for segment in np.flatnonzero(self._in_doubt).tolist():
                    self.shortfalls += self._find_shortfalls(segment, measure)
            for shortfall in self.shortfalls:
                if shortfall.measure == measure:
                    self._give_way(shortfall)

    def scarce_patterns(self, *, rare_only: bool = False) -> np.ndarray:
        """Mark the patterns in short supply. The proofs hold once all their candidates have been read.

        `rare_only` leaves out common groups, which are long to read, and whose price may well fetch enough.
        """
        scarce = np.zeros(self.pool.members.patterns, dtype=bool)
        for shortfall in self.shortfalls:
            proof = shortfall.proof
            total = self.plain.totals[shortfall.measure, shortfall.segment - self.segments.start]
            is_rare = (proof.gave_way & (proof.reached < COMMON_SHARE * total)).any()
            if is_rare or not rare_only:
                scarce |= self.pool.members.by_pattern(proof.weights) > proof.level + feasibility.TINY
        return scarce

    def _check_new_candidates(self) -> None:
        """Find what the candidates of a new subproblem can reach."""
        was_short = ~self._slots_as_asked()
        self.make_feasible(self.subproblem.measures)
        # A group that was short of candidates until the last read had a price that took them all.
        recovered = was_short & self._slots_as_asked()
        highest = np.where(recovered, RESTART_SCALES * self.subproblem.scale[:, None], np.inf)
        self.prices = self.prices.clip(-highest, highest)

    def _slots_as_asked(self) -> np.ndarray:
        """Mark, as segments x groups, the limits on slots that have not given way."""
        return (self._feasible[:, SLOTS] == self._asked[:, SLOTS]).all(axis=0)

    def _fit(self, share_tolerance: float, *, rough: bool) -> FitResult:
        goal = goal_for(
            self.limits,
            self.plain,
            self._feasible,
            has_candidates=self._group_supply > 0,
            measures=self.subproblem.measures,
            measure_units=self.subproblem.measure_units,
            share_tolerance=share_tolerance,
            rough=rough,
        )
        # Once the scores have their term for ties, there is no more to be done about them.
        tie_tolerance = None if self.pool.has_tie_terms else ties.EQUAL * self.subproblem.scale.min()
        return fit(self.subproblem, goal, self.prices, tie_tolerance)

    def _find_shortfalls(self, segment: int, measure: int) -> list[Shortfall]:
        for weights in self._proof_directions[len(self._chains) :]:
            self._chains.append(self.subproblem.chain(weights))
        low, high = self._feasible[:, measure, segment]
        proofs = feasibility.proofs(
            self._segment_members,
            supply=self._pattern_supply[segment],
            total=self.plain.totals[measure, segment],
            chains=[(order[segment], most[measure, segment]) for order, most in self._chains],
            low=low,
            high=high,
            held=self.limits.held,
        )
        return [Shortfall(self.segments.start + segment, measure, proof) for proof in proofs]

    def _give_way(self, shortfall: Shortfall) -> None:
        """Move limits to what can be reached. Where slots fall short, exposure aims at the same share."""
        proof = shortfall.proof
        segment = shortfall.segment - self.segments.start
        totals = self.plain.totals[:, segment]
        for measure in range(shortfall.measure, EXPOSURE + 1):
            low, high = self._feasible[:, measure, segment]
            reached = proof.reached * totals[measure] / totals[shortfall.measure]
            exact = low == high
            floor_falls = proof.gave_way & (exact | ((proof.weights > 0) & (reached < low)))
            cap_rises = proof.gave_way & (exact | ((proof.weights < 0) & (reached > high)))
            low[floor_falls] = reached[floor_falls]
            high[cap_rises] = reached[cap_rises]


def batches_of(pool: Pool, limits: Limits) -> list[SegmentBatch]:
    """Share out the segments, so that no programme grows with their number."""
    # Only groups that a segment shows, or is to show, weigh much in its programme.
    least_slots = limits.amounts(pool.plain)[0, SLOTS]
    shown = np.maximum(pool.plain.amounts[SLOTS], least_slots) >= NEAR_SLOTS
    overhead = (len(limits.groups) + pool.members.patterns) / IDLE_PER_RULE
    sizes = (shown & ~limits.free).sum(axis=1) + overhead
    batch_of_segment = (sizes.cumsum() - sizes) // RULES_PER_BATCH
    starts = np.flatnonzero(opens_run(batch_of_segment)).tolist()
    return [SegmentBatch(pool, limits, slice(start, stop)) for start, stop in pairwise([*starts, len(sizes)])]
