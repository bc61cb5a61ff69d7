"""Score every method's lists in one way. Nothing here imports geofair_db."""

from dataclasses import dataclass

import numpy as np

from benchmarks.peers.problem import Problem


@dataclass(frozen=True)
class Scores:
    """Each gap is the largest over the groups. The loss and the change are shares of the plain top k's."""

    visibility_gap: float
    exposure_gap: float
    loss: float
    ndcg: float
    ndcg_change: float

    @property
    def gap(self) -> float:
        """The larger of the two gaps."""
        return max(self.visibility_gap, self.exposure_gap)


def score(problem: Problem, lists: np.ndarray) -> Scores:
    """Score an array of k items for each user, or raise a ValueError if they are not distinct candidates."""
    if lists.shape != (problem.users, problem.k):
        raise ValueError(f"expected {problem.users} lists of {problem.k}, not the shape {lists.shape}")
    weights = 1 / np.log2(np.arange(problem.k) + 2)
    best = float((problem.score[problem.top_rows()] @ weights).sum())
    reached = float((_scores_of(problem, lists) @ weights).sum())
    before, after = (_ndcg(problem, one, weights) for one in (problem.plain(), lists))
    return Scores(
        visibility_gap=_gap(problem, lists, np.ones(problem.k)),
        exposure_gap=_gap(problem, lists, weights),
        loss=(best - reached) / abs(best),
        ndcg=after,
        ndcg_change=after / before - 1 if before else np.nan,
    )


def _gap(problem: Problem, lists: np.ndarray, weights: np.ndarray) -> float:
    targets = problem.targets
    amounts = np.bincount(problem.group[lists].ravel(), np.tile(weights, len(lists)), len(targets))
    return float(np.abs(amounts / amounts.sum() - targets).max())


def _scores_of(problem: Problem, lists: np.ndarray) -> np.ndarray:
    if (np.diff(np.sort(lists), axis=1) == 0).any():
        raise ValueError("a list repeats an item")
    found, by_item = np.empty(lists.shape), np.full(len(problem.group), np.nan)
    for user, rows in enumerate(problem.rows()):
        by_item[problem.item[rows]] = problem.score[rows]
        found[user] = by_item[lists[user]]
        by_item[problem.item[rows]] = np.nan
    if np.isnan(found).any():
        raise ValueError("a list holds an item that is not among its user's candidates")
    return found


def _ndcg(problem: Problem, lists: np.ndarray, weights: np.ndarray) -> float:
    """Return the mean over users with a held-out rating, with binary gain and the achievable ideal."""
    user, item = problem.relevant.astype(np.int64).T
    items = len(problem.group)
    hits = np.isin(np.arange(problem.users)[:, None] * items + lists, user * items + item)
    counts = np.bincount(user, minlength=problem.users)
    tested = counts > 0
    ideal = weights.cumsum()[np.minimum(counts[tested], problem.k) - 1]
    return float(np.mean(hits[tested] @ weights / ideal)) if tested.any() else np.nan
