"""Slow, plain answers to check against. Nothing here imports geofair_db."""

from collections import Counter, defaultdict
from math import log2

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.peers import swaps


def weight(rank):
    return 1 / log2(rank + 1)


def amounts(lists, weights, exposure):
    """Return each group's slots or exposure in {user: [item]}, and the total."""
    found, total = defaultdict(float), 0.0
    for items in lists.values():
        for rank, item in enumerate(items, 1):
            worth = weight(rank) if exposure else 1
            total += worth
            for group, part in weights.get(item, {"unknown": 1}).items():
                found[group] += worth * part
    return found, total


def shares(lists, weights, exposure, of_all=False):
    found, total = amounts(lists, weights, exposure)
    base = total if of_all else total - found["unknown"]
    return defaultdict(float, {group: amount / base for group, amount in found.items() if group != "unknown"})


def representation(items, weights):
    """Return each group's share of the labelled ones among these items, which may repeat."""
    return shares({0: items}, weights, exposure=False)


def total_score(lists, ranked):
    scores = {user: dict(pairs) for user, pairs in ranked.items()}
    return sum(
        weight(r) * scores[user][item] for user, items in lists.items() for r, item in enumerate(items, 1)
    )


def plain(ranked, k):
    return {user: [item for item, _ in pairs[:k]] for user, pairs in ranked.items()}


def literal_swaps(ranked, minority, target, k):
    """The paper's re-ranker for two groups, as {user: [item]}."""
    scores = [[score for _, score in pairs] for pairs in ranked.values()]
    groups = [bytes(item in minority for item, _ in pairs) for pairs in ranked.values()]
    lists = swaps.literal_swaps(scores, groups, [1 - target, target], k)
    return {user: [ranked[user][i][0] for i in places] for user, places in zip(ranked, lists, strict=True)}


def least_loss(ranked, weights, k, slots, exposure, protect_top=0, max_changes=None):
    """Return the least score loss of fractional lists whose groups get amounts in these {group: (low, high)}.

    Returns None if there are no such lists. Of two items with the same part in each limited group, to show
    the worse in place of the better, or before it, changes no amount and gains nothing. So the nth of such
    items starts at rank n.
    """
    groups = sorted({*slots, *exposure})
    parts = defaultdict(lambda: tuple(float(group == "unknown") for group in groups))
    parts |= {item: tuple(own.get(group, 0) for group in groups) for item, own in weights.items()}
    choices = []
    for user, pairs in enumerate(ranked.values()):
        alike = Counter()
        for place, (item, score) in enumerate(pairs, 1):
            alike[parts[item]] += 1
            for rank in range(alike[parts[item]], min(k, len(pairs)) + 1):
                if rank == place or min(rank, place) > protect_top:
                    choices.append((user, place, rank, weight(rank), score, *parts[item]))
    user, place, rank, worth, score, *held = np.array(choices).T

    def sums(keys, values=1.0):
        rows = np.unique(keys, return_inverse=True)[1]
        return sparse.csr_array((values * np.ones(len(rows)), (rows, np.arange(len(rows)))))

    # Each rank is filled once, and each candidate shown at most once.
    blocks = [(sums(user * k + rank), (1, 1)), (sums(user * place.max() + place), (0, 1))]
    blocks += [(sums(user, place > k), (0, max_changes))] if max_changes is not None else []
    for limits, values in ((slots, 1), (exposure, worth)):
        blocks += [
            (sums(0 * user, held[groups.index(group)] * values), ends) for group, ends in limits.items()
        ]
    matrix, gains = sparse.vstack([rows for rows, _ in blocks], format="csr"), worth * score
    matrix.eliminate_zeros()
    low, high = np.concatenate([np.tile(ends, (rows.shape[0], 1)) for rows, ends in blocks]).T
    equal, floored = low == high, (low != high) & (low > 0)
    unit = np.std(gains)
    solved = linprog(
        -gains / unit,
        A_ub=sparse.vstack([matrix[~equal], -matrix[floored]]),
        b_ub=np.concatenate([high[~equal], -low[floored]]),
        A_eq=matrix[equal],
        b_eq=low[equal],
        method="highs-ipm",
        options={"presolve": False},
    )
    return total_score(plain(ranked, k), ranked) + solved.fun * unit if solved.success else None


def limits_for(ranked, weights, k, ranges, of_all):
    """Turn {group: (min_share, max_share)} into the limits of `least_loss`, with unknown held."""
    found = []
    for exposure in (False, True):
        had, total = amounts(plain(ranked, k), weights, exposure)
        base = total if of_all else total - had["unknown"]
        found.append({group: (low * base, high * base) for group, (low, high) in ranges.items()})
        found[-1]["unknown"] = had["unknown"], had["unknown"]
    return found
