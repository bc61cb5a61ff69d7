"""What some lists give up against the plain ones, in all and for the users who pay most."""

from dataclasses import dataclass

import numpy as np

from geofair_db.solver.indexing import map_blocks
from geofair_db.solver.pool import Pool
from geofair_db.solver.solution import PoolLists


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Losses are falls in the rank-weighted sum of scores. Totals weigh each user by their traffic."""

    # The items that are new to a list, and their ranks among its user's candidates. Each user counts once.
    # Unlike the losses, these stay the same when the scores are shifted or scaled.
    mean_new_items: float
    most_new_items: int
    median_old_rank: float | None
    deepest_old_rank: int | None
    score_loss: float
    plain_score: float
    # Whether the plain lists have a score below zero. A loss as a part of their score then means nothing.
    has_negative_scores: bool
    # The total that the fit made least: the score loss, or else that of the divided scores or the log-odds.
    fitted_loss: float
    lists_changed: int
    # The lists that kept none of their unprotected items.
    lists_replaced: int
    # One user's loss, and the same as a part of their plain list's score, as in the view loss_summary.
    p95_loss: float
    worst_loss: float
    p95_relative_loss: float | None
    worst_relative_loss: float | None

    @property
    def relative_score_loss(self) -> float | None:
        """The score loss as a part of the plain lists' score."""
        return self.score_loss / abs(self.plain_score) if self.plain_score else None


def cost(pool: Pool, lists: PoolLists) -> Cost:
    """Return the cost of these lists."""
    k = pool.constraints.k
    open_slots = pool.constraints.open_slots
    # By user.
    loss = np.empty(len(pool.score))
    plain_score = np.empty(len(pool.score))
    is_changed = np.empty(len(pool.score), dtype=bool)

    def add_up(block: slice) -> float:
        """Fill in these users, and return their lowest plain score."""
        plain = _without_padding(pool.score[block, :k])
        shown = _without_padding(lists.score[block])
        loss[block] = np.einsum("ur,r->u", plain - shown, pool.weights)
        plain_score[block] = np.einsum("ur,r->u", plain, pool.weights)
        is_changed[block] = (lists.column[block] != np.arange(k)).any(axis=1)
        return plain.min()

    lowest_plain_score = min(map_blocks(add_up, *lists.score.shape))
    new_slots = np.flatnonzero(lists.column >= k)
    new_items = np.bincount(new_slots // k, minlength=len(loss))
    old_ranks = pool.values("rank", lists.row.take(new_slots)).to_numpy()
    traffic = 1.0 if pool.traffic is None else pool.traffic
    has_score = plain_score != 0
    relative = loss[has_score] / np.abs(plain_score[has_score])
    return Cost(
        mean_new_items=float(new_items.mean()),
        most_new_items=int(new_items.max()),
        median_old_rank=float(np.median(old_ranks)) if len(old_ranks) else None,
        deepest_old_rank=int(old_ranks.max()) if len(old_ranks) else None,
        has_negative_scores=bool(lowest_plain_score < 0),
        score_loss=float((traffic * loss).sum()),
        plain_score=float((traffic * plain_score).sum()),
        fitted_loss=float((traffic * _base_loss(pool, lists, loss)).sum()),
        lists_changed=int(is_changed.sum()),
        lists_replaced=int((new_items == open_slots).sum()) if open_slots else 0,
        p95_loss=float(np.quantile(loss, 0.95)),
        worst_loss=float(loss.max()),
        p95_relative_loss=float(np.quantile(relative, 0.95)) if len(relative) else None,
        worst_relative_loss=float(relative.max()) if len(relative) else None,
    )


def _base_loss(pool: Pool, lists: PoolLists, score_loss: np.ndarray) -> np.ndarray:
    """Return each user's loss of base score."""
    if not pool.base.as_log_odds:
        return score_loss / pool.base.units
    users = np.arange(len(score_loss))[:, None]
    plain = _without_padding(pool.base.of(pool.score[:, : pool.constraints.k], users))
    shown = _without_padding(pool.base.of(lists.score, users))
    return (plain - shown) @ pool.weights


def _without_padding(score: np.ndarray) -> np.ndarray:
    return np.where(score > -np.inf, score, 0)
