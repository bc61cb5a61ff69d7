"""Turn limits into the goal of one fit, by deciding how near to each limit is near enough.

Unless said otherwise, arrays are 2 x segments x groups, with slots first and then exposure.
"""

import numpy as np

from geofair_db.solver.goal import Goal
from geofair_db.solver.limits import EXPOSURE, MET, ROUNDING, SLOTS, Limits, Tally

# A share this near to its limit needs no further step.
NEAR = 2e-5
# Nor does an amount this near, since whole swaps can hardly come nearer.
NEAR_SLOTS = 0.5
NEAR_EXPOSURE = 0.1
# Where one price does all the work, it goes on to the very swap at which the paper's re-ranker would stop,
# or to within this part of NEAR.
SINGLE_PRICE_FACTOR = 0.1
# A rough fit brings each group to within this part of its size, and a slot.
ROUGH = 0.03


def goal_for(
    limits: Limits,
    plain: Tally,
    feasible: np.ndarray,
    *,
    has_candidates: np.ndarray,
    measures: list[int],
    measure_units: np.ndarray,
    share_tolerance: float = 0.0,
    rough: bool = False,
) -> Goal:
    """Return the goal for these measures.

    `feasible` holds the lowest and the highest amounts: those of `limits`, except where they had to give way.
    `has_candidates` is segments x groups. A miss of `share_tolerance` is allowed on top of the usual one.

    Here a group has 100,000 of a million slots, and a floor of 30%. The fit aims 10 slots above the floor,
    and may stop within 20 slots of that aim once the floor holds:

    >>> from geofair_db.solver.members import Members
    >>> limits = Limits(
    ...     members=Members(np.array([0]), np.array([0]), np.array([1.0]), patterns=2, groups=2),
    ...     groups=[("continent", "Europe"), ("continent", "unknown")],
    ...     segments=[None],
    ...     min_share=np.array([[0.3, np.nan]]),
    ...     max_share=np.array([[1.0, np.nan]]),
    ...     of_all_slots=True,
    ... )
    >>> plain = Tally(amounts=np.array([[[1e5, 0]], [[4e4, 0]]]), totals=np.array([[1e6], [4.5e5]]))
    >>> options = {"has_candidates": np.array([[True, False]]), "measure_units": np.ones(1)}
    >>> goal = goal_for(limits, plain, limits.amounts(plain), measures=[SLOTS], **options)
    >>> [round(each[0, 0, 0]) for each in (goal.low, goal.margin, goal.near)]
    [300000, 10, 20]
    """
    totals = plain.totals[..., None]

    # 1. No price can move a group without candidates, so it has no rule.
    low = np.where(has_candidates, feasible[0], -np.inf)
    high = np.where(has_candidates, feasible[1], np.inf)

    # 2. Say how near is near enough. If no step gets there, one top slot or half of MET will do.
    near = _near_enough(limits, totals, has_candidates)
    allowance = share_tolerance * totals
    if rough:
        size = np.clip(plain.amounts, low, high)
        allowance = allowance + ROUGH * (np.minimum(size, totals - size) + 1 / ROUGH)
    near = np.maximum(near, allowance)
    tolerable = np.maximum(near, totals * np.maximum(MET / 2, 1 / totals[EXPOSURE]))

    # 3. Aim a little inside the hard rules. One that gave way is no longer hard, and none is in a loose fit.
    as_asked = (feasible == limits.amounts(plain)).all(axis=0)
    is_loose = rough or share_tolerance > 0
    hard = limits.hard & has_candidates & as_asked & (not is_loose)
    margin = np.where(hard, np.clip((high - low) / 2, ROUNDING, near / 2), 0)

    # 4. Keep the measures that are being fitted, in the units of the programme.
    def in_goal_units(amounts: np.ndarray) -> np.ndarray:
        return amounts[measures] * measure_units[:, None, None]

    def evaluate(fitted_amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # If only one measure is fitted, it stands in for the other, which is dropped again.
        amounts = fitted_amounts[[0, -1]]
        violation = np.zeros(amounts.shape)
        if hard.any():
            # Judge by shares, as the views do. Their base moves with the slots of unlabelled items.
            gaps = np.abs(limits.gaps(Tally(amounts, plain.totals)))
            violation = np.where(hard & (gaps > ROUNDING), gaps * totals, 0)
        return in_goal_units(amounts), in_goal_units(violation)

    return Goal(
        low=in_goal_units(low),
        high=in_goal_units(high),
        near=in_goal_units(near),
        tolerable=in_goal_units(tolerable),
        largest_tie=in_goal_units(np.broadcast_to(NEAR * totals, low.shape)),
        margin=in_goal_units(margin),
        evaluate=evaluate,
        anchor=_anchors(limits, low[SLOTS]),
    )


def _near_enough(limits: Limits, totals: np.ndarray, has_candidates: np.ndarray) -> np.ndarray:
    """Return the residual at which a rule needs no further step."""
    # The free groups act as one, since none has a price. Between two sides, one price does all the work.
    ruled_count = (has_candidates & ~limits.free).sum(axis=1, keepdims=True)
    any_free = (has_candidates & limits.free).any(axis=1, keepdims=True)
    single_price = ruled_count + any_free <= 2

    by_share = NEAR * totals * np.where(single_price, SINGLE_PRICE_FACTOR, 1)
    by_amount = np.array([np.full(single_price.shape, NEAR_SLOTS), np.where(single_price, 0, NEAR_EXPOSURE)])
    return np.where(limits.hard, NEAR * totals, np.maximum(by_share, by_amount))


def _anchors(limits: Limits, low_slots: np.ndarray) -> np.ndarray:
    """Return segments x groups: in a closed scheme its largest group, whose price stays at zero. Else -1."""
    anchor = np.full(low_slots.shape, -1)
    for scheme in range(limits.scheme_count):
        in_scheme = limits.scheme == scheme
        largest = np.where(in_scheme, low_slots, -np.inf).argmax(axis=1)
        anchor = np.where(limits.closed & in_scheme, largest[:, None], anchor)
    return anchor
