"""Some segments that are fitted side by side: their subproblem, and what of their limits can be reached."""

from itertools import pairwise

import numpy as np

from geofair_db.solver import feasibility, ties
from geofair_db.solver.feasibility import Shortfall
from geofair_db.solver.fit import fit
from geofair_db.solver.goal import Goal, by_segment
from geofair_db.solver.indexing import blocks, index_type, opens_run
from geofair_db.solver.limits import EXPOSURE, MET, ROUNDING, SLOTS, Limits, Tally
from geofair_db.solver.members import Members
from geofair_db.solver.pool import Pool
from geofair_db.solver.subproblem import Subproblem

# A share this near to its limit needs no further step. Nor does an amount this near, in slots or exposure.
NEAR = 2e-5
# A lone price goes on to the very swap at which the paper's re-ranker would stop, or within a tenth of NEAR.
GRAIN = np.array([0.5, 0.1])[:, None, None]
# A rough fit brings each group to within this part of its size, and a slot.
ROUGH = 0.03
# A group is common if the candidates that are read can give it this share.
COMMON = 0.03
# Once a scarce group has enough candidates, its price starts again from at most this many scales.
FRESH = 2
# Segments are fitted side by side until they have about this many limits between them.
BATCH_LIMITS = 700


class SegmentBatch:
    """`prices` are by measure, segment and group, and each fit starts where the last one ended."""

    def __init__(self, pool: Pool, limits: Limits, segments: slice) -> None:
        self.pool, self.limits, self.segments = pool, limits.part(segments), segments
        self.plain = Tally(pool.plain.amounts[:, segments], pool.plain.totals[:, segments])
        users = pool.users[segments]
        self.users = slice(None) if len(users) == len(pool.users) else np.concatenate(users)
        self.asked = self.limits.amounts(self.plain)
        self.low, self.high = self.asked
        self.prices = np.zeros((1, *self.limits.free.shape))
        self.shortfalls: list[Shortfall] = []
        self._segment = pool.segment[self.users] - segments.start
        self._doubted = np.zeros(len(users), dtype=bool)
        self._weightings: list[np.ndarray] = []

    def cells(self, pattern: np.ndarray, prices: np.ndarray) -> tuple[np.ndarray, Members, Members]:
        """Return the cells of these users' rows, the groups of each cell, and the same for one segment.

        There are cells only for patterns that the users have, and that the limits or the prices tell apart.
        """
        present, count = np.zeros(self.pool.members.patterns, dtype=bool), len(self.limits.segments)
        for part in blocks(*pattern.shape):
            present[pattern[part].astype(np.intp)] = True
        members, cell_of = self.pool.members.among(
            present, (~self.limits.free | prices.any(axis=0)).any(axis=0)
        )
        cell = np.empty(pattern.shape, index_type(count * members.patterns))
        for part in blocks(*pattern.shape):
            cell[part] = cell_of.take(pattern[part]) + members.patterns * self._segment[part, None]
        return cell, members.blocks(np.eye(count)), members

    def open(self, worth: np.ndarray, pattern: np.ndarray, measures: list[int]) -> None:
        """Make the subproblem for these users' rows."""
        pool, count = self.pool, len(self.limits.segments)
        cell, members, self._members = self.cells(pattern, self.prices)
        self.subproblem = Subproblem(
            worth=worth,
            cell=cell,
            segment=self._segment,
            traffic=None if pool.traffic is None else pool.traffic[self.users],
            members=members,
            segments=count,
            constraints=pool.constraints,
            exposure=pool.weights / pool.weights[0],
            scale=pool.scale[self.segments],
            price_step=pool.price_step,
            measures=measures,
            in_order=not pool.tie_width.any(),
        )
        self._supply = self.subproblem.supply()
        self._offered = self.subproblem.members.by_group(self._supply.ravel()).reshape(count, -1)
        self._chains: list[tuple[np.ndarray, np.ndarray]] = []
        self._reached: list[int] = []

    def settle(self, roughly: float, *, rough: bool) -> None:
        """Fit the prices to limits that can be met. While unread candidates could move those, fit roughly."""
        measures = self.subproblem.measures
        tie = None if self.pool.tie_width.any() else ties.EQUAL * self.pool.scale[self.segments].min()
        if self._reached != measures:
            short = ~self._as_asked()[SLOTS]
            self.reach(measures)
            # A group that was short of candidates until the last read had a price that took them all.
            most = np.where(short & self._as_asked()[SLOTS], FRESH * self.subproblem.scale[:, None], np.inf)
            self.prices = self.prices.clip(-most, most)
        while True:
            unsure = SLOTS in measures and (self.wanted() & ~self.pool.unread.complete).any()
            found = fit(self.subproblem, self._goal(roughly, ROUGH * bool(rough or unsure)), self.prices, tie)
            self.prices = found.prices
            if found.settled.all() or unsure:
                return
            # Prices that do not settle run off in the direction of a proof.
            self._doubted |= ~found.settled
            self._weightings += list(np.cumsum(found.last[::-1], axis=0))
            before = self.low, self.high
            self.reach(measures)
            moved = by_segment(
                np.any, ~np.isclose(np.vstack((self.low, self.high)), np.vstack(before), rtol=0, atol=0.01)
            )
            if not moved.any():
                return
            self.prices = self.prices * ~moved[:, None]

    def reach(self, measures: list[int]) -> None:
        """Bring the limits of these measures within reach, in the segments where that is in doubt."""
        self._reached, self.shortfalls = (
            measures,
            [each for each in self.shortfalls if each.measure not in measures],
        )
        self.low, self.high = self.asked[0].copy(), self.asked[1].copy()
        for measure in range(max(measures) + 1):
            if measure in measures:
                # An exact target that is short by less than a slot is as good as met.
                self._doubted |= (self._offered < self.low[measure] - ~self.limits.hard).any(axis=1)
                for segment in np.flatnonzero(self._doubted).tolist():
                    self.shortfalls += self._shortfalls(segment, measure)
            for each in self.shortfalls:
                if each.measure == measure:
                    self._give_way(each)

    def wanted(self, *, rare: bool = False) -> np.ndarray:
        """Mark the patterns in short supply. The proofs hold once all their candidates have been read.

        `rare` leaves out the common groups, which are long to read, and whose price may well fetch enough.
        """
        wanted = np.zeros(self.pool.members.patterns, dtype=bool)
        for each in self.shortfalls:
            proof, total = each.proof, self.plain.totals[each.measure, each.segment - self.segments.start]
            if not rare or (proof.gave_way & (proof.reached < COMMON * total)).any():
                wanted |= self.pool.members.by_pattern(proof.weights) > proof.level + feasibility.TINY
        return wanted

    def _as_asked(self) -> np.ndarray:
        return (self.low == self.asked[0]) & (self.high == self.asked[1])

    def _shortfalls(self, segment: int, measure: int) -> list[Shortfall]:
        low, high, total = (
            self.low[measure, segment],
            self.high[measure, segment],
            self.plain.totals[measure, segment],
        )
        self._chains += map(self.subproblem.chain, self._weightings[len(self._chains) :])
        chains = [(order[segment], most[measure, segment]) for order, most in self._chains]
        proofs = feasibility.proofs(
            self._members, self._supply[segment], total, chains, low, high, self.limits.held
        )
        return [Shortfall(self.segments.start + segment, measure, proof) for proof in proofs]

    def _give_way(self, shortfall: Shortfall) -> None:
        """Move limits to what can be reached. Where slots fall short, exposure aims at the same share."""
        segment, proof, totals = shortfall.segment - self.segments.start, shortfall.proof, self.plain.totals
        for measure in range(shortfall.measure, 2):
            low, high = self.low[measure, segment], self.high[measure, segment]
            reached = proof.reached * totals[measure, segment] / totals[shortfall.measure, segment]
            exact = proof.gave_way & (low == high)
            low[:] = np.where(exact | (proof.gave_way & (proof.weights > 0) & (reached < low)), reached, low)
            high[:] = np.where(
                exact | (proof.gave_way & (proof.weights < 0) & (reached > high)), reached, high
            )

    def _goal(self, roughly: float, loosely: float) -> Goal:
        """Aim to within the share `roughly`, and the part `loosely` of each group's size."""
        limits, measures, totals = self.limits, self.subproblem.measures, self.plain.totals[..., None]
        in_play = self._offered > 0
        low, high = np.where(in_play, self.low, -np.inf), np.where(in_play, self.high, np.inf)
        lone = ((in_play & ~limits.free).sum(axis=1) + (in_play & limits.free).any(axis=1) <= 2)[:, None]
        near = np.maximum(
            NEAR * totals * np.where(lone, 0.1, 1), GRAIN * np.array([np.ones_like(lone), ~lone])
        )
        near = np.where(limits.hard, NEAR * totals, near)
        size = np.clip(self.plain.amounts, low, high)
        near = np.maximum(near, roughly * totals + loosely * (np.minimum(size, totals - size) + 1 / ROUGH))
        hard = limits.hard & in_play & self._as_asked() & (not roughly + loosely)
        anchor = np.full(in_play.shape, -1)
        for scheme in range(limits.held.sum()):
            largest = np.where(limits.scheme == scheme, low[SLOTS], -np.inf).argmax(axis=1)
            anchor = np.where(limits.closed & (limits.scheme == scheme), largest[:, None], anchor)

        def ours(amounts: np.ndarray) -> np.ndarray:
            return amounts[measures] * self.subproblem.slot_worth[:, None, None]

        def measured(amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            amounts = amounts[[0, -1]]
            gaps = np.abs(limits.gaps(Tally(amounts, self.plain.totals))) if hard.any() else 0
            return ours(amounts), ours(hard * (gaps > ROUNDING) * gaps * totals)

        return Goal(
            low=ours(low),
            high=ours(high),
            near=ours(near),
            tolerable=ours(np.maximum(near, totals * np.maximum(MET / 2, 1 / totals[EXPOSURE]))),
            margin=ours(hard * np.clip((high - low) / 2, ROUNDING, near / 2)),
            measured=measured,
            anchor=anchor,
        )


def batches_of(pool: Pool, limits: Limits) -> list[SegmentBatch]:
    """Share out the segments, so that no programme grows with their number."""
    # Only groups that a segment shows, or is to show, weigh much in its programme.
    shown = np.maximum(pool.plain.amounts[SLOTS], limits.amounts(pool.plain)[0, SLOTS]) >= GRAIN[SLOTS]
    sizes = (shown & ~limits.free).sum(axis=1) + (len(limits.groups) + pool.members.patterns) / 100
    firsts = np.flatnonzero(opens_run((sizes.cumsum() - sizes) // BATCH_LIMITS)).tolist()
    return [SegmentBatch(pool, limits, slice(*ends)) for ends in pairwise([*firsts, len(sizes)])]
