"""Make up requests with their right lists, against which a port of `Prices.rerank` can be tested."""

from typing import Any

import numpy as np

from geofair_db.reranking.score_range import FEWEST_CANDIDATES
from geofair_db.reranking.serving import Prices

UNKNOWN_ITEM = "987654321987"
# The scores of an example span this many typical prices, so that a price decides some places and not all.
PRICES_SPANNED = 3
# Under relative loss, scores from 5 to 8 differ by a good part of the best one.
RELATIVE_BASE = 5
# Under log-odds, the best score of an example must have finite odds.
LARGEST_EXAMPLE_PROBABILITY = 0.99


def examples(prices: Prices, count: int) -> list[dict[str, Any]]:
    """Return made-up requests, which hold no real user.

    Every 2nd has equal scores, every 3rd an unknown item, every 5th a mask, every 7th a short list and
    every 11th scores of exactly 0. Those numbers share no factor, so all combinations occur.
    """
    random = np.random.default_rng(0)
    segments = list(prices.admit)
    ids = list(prices.item_patterns)
    if prices.ties_by == "number":
        ids = [name for name in ids if name.lstrip("-").isdecimal()]
    found = []
    for number in range(count):
        every = {nth: (number + 1) % nth == 0 for nth in (2, 3, 5, 7, 11)}
        segment = segments[number % len(segments)]
        size = max(1, prices.k - 1) if every[7] else 3 * prices.k + 5
        items = [ids[index] for index in random.choice(len(ids), min(size, len(ids)), replace=False)]
        if every[3] and UNKNOWN_ITEM not in items:
            items.append(UNKNOWN_ITEM)
        fractions = random.integers(4, size=len(items)) / 3 if every[2] else random.random(len(items))
        scores = _scores(prices, segment, fractions)
        if every[7] and prices.loss == "log-odds":
            scores[0] = 1  # A short list is not checked against the run's range.
        if every[11] and (prices.holds_zeros or prices.loss == "log-odds"):
            # In some of these the zeros reach into the plain list, and in others they start just below it.
            above_zero = max(prices.protect_top + 1, prices.k + random.integers(-3, 4))
            scores[np.argsort(-scores, kind="stable")[above_zero:]] = 0
        if prices.ties_by == "input":
            scores = np.sort(scores)[::-1]
        if every[5] and prices.min_score is not None:
            scores[-1] = prices.min_score - abs(prices.min_score) - 1
        request: dict[str, Any] = {
            "user_id": str(number),
            "item_ids": items,
            "scores": scores.tolist(),
            "segment": segment or None,
        }
        found.append(request | {"list": prices.rerank(**request)})
    return found


def _scores(prices: Prices, segment: str, fractions: np.ndarray) -> np.ndarray:
    """Turn fractions from 0 to 1 into scores that are about as far apart as the prices."""
    sizes = [abs(price) for price in prices.admit[segment] if price]
    span = PRICES_SPANNED * (float(np.median(sizes)) if sizes else 1.0)
    fitted = prices.score_range
    if prices.loss == "log-odds":
        # Below the run's best probability, odds fall by as much as the prices can make up for.
        best = min(fitted.highest if fitted else 1, LARGEST_EXAMPLE_PROBABILITY)
        odds = best / (1 - best) * np.exp(span * (fractions - 1))
        return np.maximum(odds / (1 + odds), prices.min_score or 0)
    if fitted is None or len(fractions) < FEWEST_CANDIDATES:
        least = max(prices.min_score or 0, 0)
        if prices.loss == "relative":
            return least + RELATIVE_BASE + PRICES_SPANNED * fractions
        return least + span * fractions
    # This request is long enough to be checked against the run's range. It passes if it reaches both ends of
    # that range, with the other scores in the lower half.
    if prices.loss == "relative":
        span *= fitted.highest
    scores = fitted.lowest + min(span, (fitted.highest - fitted.lowest) / 2) * fractions
    scores[: prices.protect_top + 1] = fitted.highest
    scores[-2:] = fitted.lowest  # The last may become a mask.
    return scores
