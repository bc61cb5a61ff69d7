"""Steps 1 and 2 of docs/prices-format.md: drop a request's masks, and put the rest in the plain order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from geofair_db.errors import InputError
from geofair_db.reranking.request_ids import RequestIds


def without_masks(
    items: Sequence[Any] | np.ndarray, scores: Sequence[float] | np.ndarray, cut: float
) -> tuple[Sequence[Any] | np.ndarray, np.ndarray]:
    """Return the items whose score is at least `cut`, and those scores."""
    given = np.asarray(scores, dtype=np.float64)
    # The maximum is NaN if any score is.
    if given.shape != (len(items),) or not given.max(initial=-np.inf) < np.inf:
        raise InputError("Pass one finite score for each candidate, or -inf to mask it.")
    if given.min(initial=np.inf) >= cut:
        return items, given
    kept = np.flatnonzero(given >= cut)
    if isinstance(items, np.ndarray):
        return items[kept], given[kept]
    return [items[index] for index in kept.tolist()], given[kept]


def by_falling_score(scores: np.ndarray, protected: int) -> np.ndarray:
    """Return the order by score and then as given, in which the first `protected` candidates stay first."""
    keys = -scores
    keys[:protected] = -np.inf
    return keys.argsort(kind="stable")


def first_by_score_and_id(
    order: np.ndarray, ranked_scores: np.ndarray, count: int, ids: RequestIds, ties_by: str
) -> np.ndarray:
    """Return the first `count` of an order by falling score, with equal scores in the order of their ids."""
    # A tie at the end of these may be won by a later candidate.
    next_and_these = ranked_scores[: count + 1]
    if not np.count_nonzero(next_and_these[1:] == next_and_these[:-1]):
        return order[:count]
    with_ties = np.count_nonzero(ranked_scores >= ranked_scores[count - 1])
    head = order[:with_ties]
    by_id = np.lexsort((ids.sort_keys(head, as_numbers=ties_by == "number"), -ranked_scores[:with_ties]))
    return head[by_id[:count]]
