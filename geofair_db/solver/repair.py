"""Make both passes, reading deeper candidates as their prices call for them."""

from collections.abc import Callable

import numpy as np

from geofair_db.progress import stepping
from geofair_db.solver import ties
from geofair_db.solver.batch import SegmentBatch, batches_of
from geofair_db.solver.indexing import pick
from geofair_db.solver.limits import EXPOSURE, ROUNDING, SLOTS, Limits
from geofair_db.solver.pool import Pool
from geofair_db.solver.solution import PoolLists, Solution

# A price of this many scales says that a group has run out of candidates, and little about its order.
RUN_OUT_SCALES = 10

# The measures that are fitted in each stage.
Stages = list[list[int]]
PASS_1_ONLY: Stages = [[SLOTS]]
ONE_AFTER_THE_OTHER: Stages = [[SLOTS], [EXPOSURE]]
BOTH_TOGETHER: Stages = [[SLOTS, EXPOSURE]]

# Leaves a batch with its prices and their lists. The second argument says whether rough prices will do.
Settle = Callable[[SegmentBatch, bool], None]


def repair(
    pool: Pool, limits: Limits, *, both_passes: bool, start: np.ndarray | None = None, roughly: float = 0.0
) -> Solution:
    """Find the prices that meet the limits at the least loss, or come within `roughly` of those shares.

    The search begins at the prices `start`, or at zero. Here both users are shown an item of group A, and
    half of the slots should go to B. User 1 loses less by the swap, so B's price passes 0.25 and not 1:

    >>> import polars as pl
    >>> from geofair_db.solver.array_candidates import ArrayCandidates
    >>> from geofair_db.solver.lists import ListConstraints
    >>> from geofair_db.solver.members import Members
    >>> limits = Limits(
    ...     members=Members(np.arange(2), np.arange(2), np.ones(2), patterns=3, groups=3),
    ...     groups=[("scheme", "A"), ("scheme", "B"), ("scheme", "unknown")],
    ...     segments=[None],
    ...     min_share=np.array([[0.5, 0.5, np.nan]]),
    ...     max_share=np.array([[0.5, 0.5, np.nan]]),
    ...     of_all_slots=False,
    ... )
    >>> candidates = ArrayCandidates(
    ...     user_ids=pl.Series([0, 1]),
    ...     starts=np.array([0, 2]),
    ...     lengths=np.array([2, 2]),
    ...     scores=np.array([3.0, 2.0, 3.0, 2.75]),
    ...     items=np.array([0, 1, 0, 1]),
    ...     patterns=np.arange(2),
    ...     segment=np.zeros(2, dtype=int),
    ... )
    >>> pool = Pool(candidates, limits, ListConstraints(k=1), weights=np.ones(1))
    >>> solution = repair(pool, limits, both_passes=False)
    >>> solution.lists.score.tolist()
    [[3.0], [2.75]]
    >>> 0.25 < float(solution.prices[0, 0, 1]) < 1
    True
    """
    if not both_passes:
        stages = PASS_1_ONLY
    elif limits.hard.any():
        # With floors or caps, one pass after the other would overshoot.
        stages = BOTH_TOGETHER
    else:
        stages = ONE_AFTER_THE_OTHER

    def settle(batch: SegmentBatch, rough: bool) -> None:
        batch.settle(roughly, rough=rough)

    if not pool.has_tie_terms:
        try:
            return _make_passes(pool, limits, stages, start, settle)
        except ties.Tied:
            pass  # Start again, with a term that parts the ties.

    # Segments that meet their limits get no term for ties, and so stay as they are.
    measures = [SLOTS, EXPOSURE] if both_passes else [SLOTS]
    off_target = (np.abs(limits.gaps(pool.plain)[measures]) > ROUNDING).any(axis=(0, 2))
    spacing = np.where(off_target, pool.spacing, 0)
    pool.set_tie_terms(ties.WIDTH * spacing, ties.SLOPE * spacing)
    return _make_passes(pool, limits, stages, start, settle)


def apply(pool: Pool, limits: Limits, prices: np.ndarray, *, both_passes: bool) -> Solution:
    """Return the lists that prices from elsewhere give. The pool must have their step and term for ties."""

    def sort_only(batch: SegmentBatch, rough: bool) -> None:
        batch.subproblem.sort(batch.prices)

    stages = ONE_AFTER_THE_OTHER if both_passes else PASS_1_ONLY
    return _make_passes(pool, limits, stages, prices, sort_only)


def _make_passes(
    pool: Pool, limits: Limits, stages: Stages, start: np.ndarray | None, settle: Settle
) -> Solution:
    """Choose each user's items, and then order them. `start` is like `Solution.prices`."""
    batches = batches_of(pool, limits)
    start_admit, start_position = np.zeros((2, *limits.free.shape)) if start is None else start

    # 1. Choose the items. When both measures are fitted together, this orders them too.
    if stages == BOTH_TOGETHER:
        first_prices = np.array([start_admit - start_position, start_position])
    else:
        first_prices = np.array([start_admit])
    for batch in batches:
        batch.prices = first_prices[:, batch.segments]
    admit_prices, thresholds = _choose_items(pool, batches, stages[0], settle)

    # 2. Order them.
    columns = np.empty((len(pool.score), pool.constraints.k), dtype=np.int32)
    position_prices = np.zeros(limits.free.shape)
    for batch in stepping(batches, "ordering items"):
        if stages == ONE_AFTER_THE_OTHER:
            guess = _guess_position_prices(batch) if start is None else start_position[None, batch.segments]
            columns[batch.users] = _order_items(batch, guess, settle)
        else:
            columns[batch.users] = batch.subproblem.columns
        if stages != PASS_1_ONLY:
            position_prices[batch.segments] = batch.prices[-1]
    lists = PoolLists.of(pool, columns)

    # 3. Keep only those proofs from pass 2 that hold for all lists. This may move the pool's columns.
    if stages == ONE_AFTER_THE_OTHER:
        _recheck_exposure_shortfalls(pool, batches, admit_prices, thresholds)
    shortfalls = [shortfall for batch in batches for shortfall in batch.shortfalls]
    return Solution(np.array([admit_prices, position_prices]), lists, shortfalls)


def _choose_items(
    pool: Pool, batches: list[SegmentBatch], measures: list[int], settle: Settle
) -> tuple[np.ndarray, np.ndarray]:
    """Pass 1: fit, read the deeper candidates that the prices could admit, and repeat until there are none.

    Returns the admit prices, as segments x groups, and each user's threshold.
    """
    thresholds = np.empty(len(pool.score))
    # A rough fit shows which deeper candidates are needed, before any effort goes into the last swaps.
    rough = True
    pool_grew = True
    while True:
        for batch in stepping(batches, "choosing items, roughly" if rough else "choosing items"):
            if pool_grew:
                batch.set_candidates(pool.worth[batch.users], pool.pattern[batch.users], measures)
            settle(batch, rough)
            thresholds[batch.users] = batch.subproblem.thresholds()
        admit_prices = np.concatenate([batch.prices.sum(axis=0) for batch in batches])

        scarce = np.any([batch.scarce_patterns(rare_only=rough) for batch in batches], axis=0)
        # A batch also fits roughly while its scarce patterns have unread candidates.
        fit_was_final = not rough and not pool.has_unread(scarce)
        pool_grew = pool.read_deeper(admit_prices, thresholds, scarce)
        if fit_was_final and not pool_grew:
            return admit_prices, thresholds
        rough = False


def _guess_position_prices(batch: SegmentBatch) -> np.ndarray:
    """The two prices of a group tend to be alike, which makes the admit price a good start for pass 2."""
    has_run_out = np.abs(batch.prices) >= RUN_OUT_SCALES * batch.subproblem.scale[:, None]
    return np.where(has_run_out, 0, batch.prices)


def _order_items(batch: SegmentBatch, start_prices: np.ndarray, settle: Settle) -> np.ndarray:
    """Pass 2: fit the position prices on the admitted items alone. Returns the pool's columns, users x k."""
    pool = batch.pool
    admitted = batch.subproblem.columns
    users = np.arange(len(pool.score))[batch.users]
    batch.prices = start_prices
    batch.set_candidates(pick(pool.worth, admitted, users), pick(pool.pattern, admitted, users), [EXPOSURE])
    settle(batch, False)
    return pick(admitted, batch.subproblem.columns)


def _recheck_exposure_shortfalls(
    pool: Pool, batches: list[SegmentBatch], admit_prices: np.ndarray, thresholds: np.ndarray
) -> None:
    """That no order of the admitted items has the exposure proves nothing, since other items might."""
    short = [batch for batch in batches if any(each.measure == EXPOSURE for each in batch.shortfalls)]
    if not short:
        return
    pool_grew = True
    while pool_grew:
        for batch in short:
            batch.set_candidates(pool.worth[batch.users], pool.pattern[batch.users], [SLOTS, EXPOSURE])
            batch.make_feasible([EXPOSURE])
        scarce = np.any([batch.scarce_patterns() for batch in short], axis=0)
        pool_grew = pool.read_deeper(admit_prices, thresholds, scarce)
