"""Make both passes, reading deeper candidates as their prices call for them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from geofair_db.progress import stepping
from geofair_db.solver import ties
from geofair_db.solver.batch import SegmentBatch, batches_of
from geofair_db.solver.feasibility import Shortfall
from geofair_db.solver.indexing import pick
from geofair_db.solver.limits import EXPOSURE, ROUNDING, SLOTS, Limits, Tally
from geofair_db.solver.pool import Pool

# A price of this many scales says that a group has run out of candidates, and little about its order.
FAR = 10


@dataclass(frozen=True)
class PoolLists:
    """For each user and rank: the pool's column when the lists were made, and what it held there."""

    column: np.ndarray
    score: np.ndarray
    row: np.ndarray
    tally: Tally

    @property
    def shown(self) -> np.ndarray:
        """The pool's row at each rank, or -1 past the end of a short list."""
        return np.where(self.score > -np.inf, self.row.astype(np.int32), -1)

    @classmethod
    def of(cls, pool: Pool, columns: np.ndarray) -> Self:
        """Return the lists in these columns."""
        return cls(
            columns,
            pick(pool.score, columns),
            pick(pool.row, columns),
            pool.tally(pick(pool.pattern, columns)),
        )

    @classmethod
    def plain(cls, pool: Pool) -> Self:
        """Return the lists before any repair."""
        k = pool.constraints.k
        return cls(
            np.broadcast_to(np.arange(k), (len(pool.score), k)),
            pool.score[:, :k],
            pool.row[:, :k],
            pool.plain,
        )


@dataclass(frozen=True)
class Solution:
    """Admit and position prices by segment and group, their lists, and the limits that had to give way."""

    prices: np.ndarray
    lists: PoolLists
    shortfalls: list[Shortfall]


def repair(
    pool: Pool, limits: Limits, *, both_passes: bool, start: np.ndarray | None = None, roughly: float = 0.0
) -> Solution:
    """Find the prices that meet the limits at the least loss, or come within `roughly` of those shares."""
    # With floors or caps, one pass after the other would overshoot, so both prices are fitted together.
    stages = (
        [[SLOTS, EXPOSURE]] if both_passes and limits.hard.any() else [[SLOTS], [EXPOSURE]][: 1 + both_passes]
    )

    def settle(batch: SegmentBatch, rough: bool) -> None:
        batch.settle(roughly, rough=rough)

    if not pool.tie_width.any():
        try:
            return _passes(pool, limits, stages, start, settle)
        except ties.Tied:
            pass
    # Lists that meet their limits get no term for ties, and so stay as they are.
    spacing = pool.spacing * (np.abs(limits.gaps(pool.plain)[: 1 + both_passes]) > ROUNDING).any(axis=(0, 2))
    pool.set_tie_terms(ties.WIDTH * spacing, ties.SLOPE * spacing)
    return _passes(pool, limits, stages, start, settle)


def apply(pool: Pool, limits: Limits, prices: np.ndarray, *, both_passes: bool) -> Solution:
    """Return the lists that prices from elsewhere give. The pool must have their step and term for ties."""
    stages = [[SLOTS], [EXPOSURE]][: 1 + both_passes]
    return _passes(pool, limits, stages, prices, lambda batch, _: batch.subproblem.amounts(batch.prices))


def _passes(
    pool: Pool,
    limits: Limits,
    stages: list[list[int]],
    start: np.ndarray | None,
    settle: Callable[[SegmentBatch, bool], object],
) -> Solution:
    batches, measures = batches_of(pool, limits), stages[0]
    admit, position = prices = np.zeros((2, *limits.free.shape)) if start is None else start.copy()
    for batch in batches:
        batch.prices = np.array([admit - position, position] if EXPOSURE in measures else [admit])[
            :, batch.segments
        ]
    columns, cuts = np.empty((len(pool.score), pool.constraints.k), dtype=np.int32), np.empty(len(pool.score))

    # A rough fit shows which deeper candidates are needed, before any effort goes into the last swaps.
    rough = grown = True
    while True:
        for batch in stepping(batches, "choosing items, roughly" if rough else "choosing items"):
            if grown:
                batch.open(pool.worth[batch.users], pool.pattern[batch.users], measures)
            settle(batch, rough)
            admit[batch.segments], cuts[batch.users] = batch.prices.sum(axis=0), batch.subproblem.cuts()
        wanted = np.any([batch.wanted(rare=rough) for batch in batches], axis=0)
        awaited = rough or (wanted & ~pool.unread.complete).any()
        if not (grown := pool.read_deeper(admit, cuts, wanted)) and not awaited:
            break
        rough = False

    for batch in stepping(batches, "ordering items"):
        columns[batch.users] = admitted = batch.subproblem.columns
        if len(stages) > 1:
            # The two prices of a group tend to be alike, which makes one a good start for the other.
            alike = np.where(np.abs(batch.prices) < FAR * pool.scale[batch.segments, None], batch.prices, 0)
            batch.prices = alike if start is None else position[None, batch.segments].copy()
            users = np.arange(len(columns))[batch.users]
            batch.open(pick(pool.worth, admitted, users), pick(pool.pattern, admitted, users), [EXPOSURE])
            settle(batch, False)
            columns[batch.users] = pick(admitted, batch.subproblem.columns)
        position[batch.segments] = batch.prices[-1] * (EXPOSURE in stages[-1])
    lists = PoolLists.of(pool, columns)

    # That no order of these lists has the exposure proves nothing, since other lists might.
    doubted = [
        batch
        for batch in batches
        if len(stages) > 1 and any(each.measure == EXPOSURE for each in batch.shortfalls)
    ]
    while doubted:
        for batch in doubted:
            batch.open(pool.worth[batch.users], pool.pattern[batch.users], [SLOTS, EXPOSURE])
            batch.reach([EXPOSURE])
        wanted = np.any([batch.wanted() for batch in doubted], axis=0)
        doubted = doubted if pool.read_deeper(admit, cuts, wanted) else []
    return Solution(prices, lists, [each for batch in batches for each in batch.shortfalls])
