"""A lower bound on the score loss of any lists that meet the targets.

For any prices b on exposure and c on slots, no such lists score more than the sum over users of the best list
under `sum(weight * (score + b) + c)`, less the prices times the targets. Each user's best list comes from a
dynamic programme over candidates sorted by `score + b`, and keeps to the guard rails.
"""

import numpy as np

from geofair_db.rerank.fit import Fit
from geofair_db.rerank.lists import Rails, pick, position_weights
from geofair_db.rerank.stage import Stage


def loss_bound(stage: Stage, fit: Fit) -> float:
    """Return a loss below which no lists come as near to every target as those of the fit.

    This may read deeper candidates, after which the columns of the fit no longer apply.
    """
    policy, pool, market, weights = stage.policy, stage.pool, stage.market, stage.weights
    rails, members = policy.rails, policy.members
    on_exposure = fit.position
    # With one pass there is no target for exposure, and a newcomer enters at about the last rank.
    on_slots = weights[-1] * (fit.admit - fit.position)
    owed = 0.0
    for kind, (prices, reached) in enumerate(
        zip((on_slots, on_exposure), stage.tallies(fit.lists), strict=True)
    ):
        low, high = policy.limits(stage.plain[kind], stage.totals[kind], kind)
        owed += (prices * np.where(prices > 0, np.minimum(low, reached), np.maximum(high, reached))).sum()
    b, c = members.mean(on_exposure), members.mean(on_slots)

    # A candidate that k others beat both at the first rank and at the last is in no best list.
    score, cell = (
        pick(pool.score, fit.lists)[:, rails.protect_top :],
        pick(pool.cell, fit.lists)[:, rails.protect_top :],
    )
    tables = [b + c / weight for weight in weights[[0, -1]]]
    cuts = [(score + table.take(cell)).min(axis=1, initial=np.inf) for table in tables]
    for table, cut in zip(tables, cuts, strict=True):
        while stage.cover(table, cut):
            pass

    gained, everyone = 0.0, np.arange(len(pool.segment))
    for part in market.blocks(everyone):
        score, cell = pool.score[part], pool.cell[part]
        useful = (score + tables[0].take(cell) >= cuts[0][part, None]) | (
            score + tables[1].take(cell) >= cuts[1][part, None]
        )
        plain = np.nan_to_num(score[:, : rails.k], neginf=0) @ weights
        gained += (best_lists(score + b.take(cell), c.take(cell), useful, rails) - plain).sum()
    return max(0.0, float(owed - gained))


def best_lists(value: np.ndarray, bonus: np.ndarray, useful: np.ndarray, rails: Rails) -> np.ndarray:
    """Return each row's highest sum of `weight * value + bonus`, using only its useful columns.

    >>> best_lists(np.array([[3.0, 2.0, 1.0]]), np.array([[0.0, 0.0, 5.0]]), np.ones((1, 3), bool), Rails(2)).round(2)
    array([8.63])
    """
    weights, top, users = position_weights(rails.k), rails.protect_top, len(value)
    real = value > -np.inf
    fixed = np.where(real[:, :top], weights[:top] * value[:, :top] + bonus[:, :top], 0).sum(axis=1)
    useful = useful & real & (np.arange(value.shape[1]) >= top)
    value = np.where(useful, value, -np.inf)
    order = np.argsort(-value, axis=1)[:, : useful.sum(axis=1).max()]
    limited = rails.newcomers < rails.open_slots
    # best[n, m] is the most that n open slots can hold with m newcomers among them.
    best = np.full((rails.open_slots + 1, rails.newcomers + 1 if limited else 1, users), -np.inf)
    best[0, 0] = 0
    for column, worth, extra in zip(order.T, pick(value, order).T, pick(bonus, order).T, strict=True):
        taken = best[:-1] + (weights[top:, None] * worth + extra)[:, None, :]
        if limited:
            shifted = np.concatenate([np.full_like(taken[:, :1], -np.inf), taken[:, :-1]], axis=1)
            taken = np.where(column >= rails.k, shifted, taken)
        np.maximum(best[1:], taken, out=best[1:])
    return fixed + best.max(axis=1)[real[:, top : rails.k].sum(axis=1), np.arange(users)]
