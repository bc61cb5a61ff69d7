"""What some lists give up against the plain ones, in all and for the users who pay most."""

from dataclasses import dataclass

import numpy as np

from geofair_db.solver.indexing import blocks
from geofair_db.solver.pool import Pool
from geofair_db.solver.solution import PoolLists


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Losses are falls in the rank-weighted sum of scores. Totals weigh each user by their traffic."""

    score_loss: float
    plain_score: float
    # The total that the fit made least: the score loss, or with relative loss that of the divided scores.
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
    top = pool.constraints.protect_top
    # By user.
    loss = np.empty(len(pool.score))
    plain_score = np.empty(len(pool.score))
    for block in blocks(*lists.score.shape):
        plain = _without_padding(pool.score[block, :k])
        shown = _without_padding(lists.score[block])
        loss[block] = np.einsum("ur,r->u", plain - shown, pool.weights)
        plain_score[block] = np.einsum("ur,r->u", plain, pool.weights)
    traffic = 1.0 if pool.traffic is None else pool.traffic
    has_score = plain_score != 0
    relative = loss[has_score] / np.abs(plain_score[has_score])
    return Cost(
        score_loss=float((traffic * loss).sum()),
        plain_score=float((traffic * plain_score).sum()),
        fitted_loss=float((traffic * loss / pool.units).sum()),
        lists_changed=int((lists.column != np.arange(k)).any(axis=1).sum()),
        lists_replaced=int((lists.column[:, top:] >= k).all(axis=1).sum()) if top < k else 0,
        p95_loss=float(np.quantile(loss, 0.95)),
        worst_loss=float(loss.max()),
        p95_relative_loss=float(np.quantile(relative, 0.95)) if len(relative) else None,
        worst_relative_loss=float(relative.max()) if len(relative) else None,
    )


def _without_padding(score: np.ndarray) -> np.ndarray:
    return np.where(score > -np.inf, score, 0)
