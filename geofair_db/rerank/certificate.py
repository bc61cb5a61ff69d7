"""A lower bound on the score loss of any lists that meet the targets.

For any prices b on exposure and c on slots, no such lists score more than the sum over users of the best list
under `sum(weight * (score + b) + c)`, less the prices times the targets. Each user's best list comes from a
dynamic programme over candidates sorted by `score + b`, and keeps to the guard rails.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from geofair_db.rerank.fit import Fit
from geofair_db.rerank.lists import Rails, pick, position_weights
from geofair_db.rerank.outcome import cost
from geofair_db.rerank.stage import Stage

# The most that a price counts for at first, in scales of the scores.
TAME = 6
FEW_SLOTS = 100
# No further prices are tried once the loss is within this factor of the bound.
TIGHT = 1.005


def loss_bound(stage: Stage, fit: Fit) -> float:
    """Return a loss below which no lists come as near to every target as those of the fit.

    Where targets gave way, the shares that were reached take their place. This may read deeper candidates,
    after which the columns of the fit no longer apply.
    """
    reached, gave_way = stage.tallies(fit.lists), fit.shortfall.any(axis=1, keepdims=True)
    ranges = []
    for kind, amounts in enumerate(reached):
        low, high = stage.policy.limits(stage.plain[kind], stage.totals[kind], kind)
        pinned = gave_way & (low == high)
        ranges.append(
            [
                np.where(pinned, amounts, bound(limit, amounts))
                for bound, limit in ((np.minimum, low), (np.maximum, high))
            ]
        )
    loss, best = cost(stage, fit.lists).score_loss, 0.0
    shifts = [
        (prices * stage.market.anchor).sum(axis=1, keepdims=True) for prices in (fit.admit, fit.position)
    ]
    for admit, position in list(_trials(stage, fit)):
        if (
            stage.policy.has_ranges
        ):  # The sign of a price says which limit it holds, so the anchor's shift goes.
            admit, position = admit + shifts[0], position + shifts[1]
        # A newcomer enters at about the last rank, so that is what its admit price is worth.
        prices = stage.weights[-1] * (admit - position), position
        owed = sum(
            (price * np.where(price > 0, *limits)).sum() for price, limits in zip(prices, ranges, strict=True)
        )
        best = max(best, float(owed - _most_gained(stage, *prices)))
        if loss <= TIGHT * best:
            break
    return best


def _trials(stage: Stage, fit: Fit) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield admit and position prices to try. Any give a true bound, and the fit's mostly a tight one."""
    admit, position = stage.market.stored(fit.admit), stage.market.stored(fit.position)
    scale = stage.scale[:, None]
    tame = np.clip(admit, -TAME * scale, TAME * scale)
    if not stage.policy.both_passes:
        yield from [(tame, position), (admit, position)]
        return
    # A few slots leave a group's position price loosely settled. The admit price does better.
    small = stage.tallies(fit.lists)[0] < np.minimum(FEW_SLOTS, stage.totals[0][:, None] / 100)
    near = np.where(small, tame, np.clip(position, -TAME * scale, TAME * scale))
    yield tame, near
    if stage.tie_width.any():
        # The term for ties leaves prices a little off the differences in score at which the ties lie.
        steps = np.abs(np.diff(np.nan_to_num(stage.pool.score[:, : stage.pool.depth], neginf=np.nan)))
        grid = steps.min(where=steps > 0, initial=scale.max()) / 6
        yield np.round(tame / grid) * grid, np.round(near / grid) * grid
    yield admit, position
    yield tame, (tame + near) / 2


def _most_gained(stage: Stage, on_slots: np.ndarray, on_exposure: np.ndarray) -> float:
    """Return how much more the best lists are worth under these prices than the plain lists under none."""
    pool, rails, weights = stage.pool, stage.policy.rails, stage.weights
    b, c = stage.policy.members.mean(on_exposure), stage.policy.members.mean(on_slots)
    # A candidate that a whole list beats both at the first rank and at the last is in no best list.
    tables = [b + c / weight for weight in weights[[0, -1]]]
    strong = replace(
        stage.market, score=pool.score, rails=replace(rails, max_changes=None), anchor=0 * on_slots
    ).admitted(on_exposure + on_slots * (1 / weights[[0, -1]]).mean(), np.arange(len(pool.segment)))[
        :, rails.protect_top :
    ]
    score, cell = pick(pool.score, strong), pick(pool.cell, strong)
    cuts = [(score + table.take(cell)).min(axis=1, initial=np.inf) for table in tables]
    for table, cut in zip(tables, cuts, strict=True):
        while stage.cover(table, cut):
            pass
    gained = 0.0
    for part in stage.market.blocks(pool.segment):
        score, cell = pool.score[part], pool.cell[part]
        first, last = (
            score + table.take(cell) >= cut[part, None] for table, cut in zip(tables, cuts, strict=True)
        )
        # A limit on newcomers can keep any item of the plain list in.
        first[:, : rails.k] |= rails.newcomers < rails.open_slots
        plain = np.nan_to_num(score[:, : rails.k], neginf=0) @ weights
        gained += (best_lists(score + b.take(cell), c.take(cell), first | last, rails) - plain).sum()
    return gained


def best_lists(value: np.ndarray, bonus: np.ndarray, useful: np.ndarray, rails: Rails) -> np.ndarray:
    """Return each row's highest sum of `weight * value + bonus`, using only its useful columns.

    >>> value, bonus = np.array([[3.0, 2.0, 1.0]]), np.array([[0.0, 0.0, 5.0]])
    >>> best_lists(value, bonus, np.ones((1, 3), dtype=bool), Rails(2)).round(2)  # 3 + 0.63 * 1 + 5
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
