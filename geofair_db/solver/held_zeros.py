"""Find out whether the rule on zeros has a part in limits that are out of reach."""

from dataclasses import replace

import numpy as np
import polars as pl

from geofair_db.solver.feasibility import TINY, Shortfall
from geofair_db.solver.limits import EXPOSURE, SLOTS
from geofair_db.solver.pool import Pool
from geofair_db.solver.unread import OVERRIDING_PRICE, PROHIBITIVE_THRESHOLD


def marked(pool: Pool, shortfalls: list[Shortfall]) -> list[Shortfall]:
    """Return the shortfalls, with `zeros_held` set where a pattern in short supply has a held zero."""
    if not pool.base.holds_zeros or not shortfalls:
        return shortfalls
    scarce = [pool.members.by_pattern(each.proof.weights) > each.proof.level + TINY for each in shortfalls]
    has_zero = _patterns_with_zeros(pool, np.any(scarce, axis=0))
    return [
        replace(shortfall, zeros_held=bool(has_zero[shortfall.measure, shortfall.segment, patterns].any()))
        for shortfall, patterns in zip(shortfalls, scarce, strict=True)
    ]


def _patterns_with_zeros(pool: Pool, wanted: np.ndarray) -> np.ndarray:
    """Mark, as measures x segments x patterns, the wanted patterns that a zero could give more of a measure.

    The pool keeps no zero below the plain lists, so this reads those patterns again, without the rule.
    """
    frames = pool.source.deeper(
        pool.constraints.protect_top,
        np.where(wanted, OVERRIDING_PRICE, -np.inf),
        np.full(len(pool.segment), PROHIBITIVE_THRESHOLD),
        replace(pool.base, holds_zeros=False),
    )
    has_zero = np.zeros((2, len(pool.users), pool.members.patterns), dtype=bool)
    for frame in frames:
        zeros = frame.filter(score=0)
        # A zero in a plain list has its slot already, and could only gain exposure.
        outsiders = zeros.filter(pl.col("rank") > pool.constraints.k)
        for measure, rows in ((SLOTS, outsiders), (EXPOSURE, zeros)):
            has_zero[measure, pool.segment[rows["user_no"].to_numpy()], rows["pattern"].to_numpy()] = True
    return has_zero
