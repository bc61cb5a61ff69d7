"""A small experiment held as plain Python, with its figures worked out by loops."""

from dataclasses import dataclass
from math import log2
from statistics import mean, stdev

import numpy as np
import polars as pl
import scipy.sparse
import scipy.stats


@dataclass
class Experiment:
    """Users and items are numbered from 0. Scores favour the head, and are -inf for training items."""

    scores: np.ndarray
    train: scipy.sparse.csr_matrix
    test: scipy.sparse.csr_matrix
    countries: dict
    groups: dict

    def arrays(self, depth=40):
        items = np.argsort(-self.scores, axis=1)[:, :depth]
        return items, np.take_along_axis(self.scores, items, axis=1)

    def frame(self):
        items, scores = self.arrays()
        users = np.repeat(np.arange(len(items)), items.shape[1])
        return pl.DataFrame({"user_id": users, "item_id": items.ravel(), "score": scores.ravel()})


def generate(seed, users=80, items=120):
    random = np.random.default_rng(seed)
    is_head = np.arange(items) % 5 == 0
    is_american = random.random(items) < 0.6
    scores = random.normal(size=(users, items)) + 1.2 * is_head + 0.5 * is_american
    is_rated = scores + random.normal(size=scores.shape) > 2
    is_test = random.random(scores.shape) < 0.4
    is_test[::9] = False
    stars = random.integers(1, 6, scores.shape) * is_rated
    scores[is_rated & ~is_test] = -np.inf
    return Experiment(
        scores,
        train=scipy.sparse.csr_matrix(stars * ~is_test),
        test=scipy.sparse.csr_matrix(stars * is_test),
        countries={item: "US" if is_american[item] else ["FR", "JP"][item % 2] for item in range(items)},
        groups={item: "head" if is_head[item] else "tail" for item in range(items)},
    )


def table_of(mapping, column, key="item_id"):
    return pl.DataFrame({key: list(mapping), column: list(mapping.values())})


def ratings_of(matrix):
    cells = matrix.tocoo()
    return pl.DataFrame({"user_id": cells.row, "item_id": cells.col, "rating": cells.data})


def in_pandas(frame):
    import pandas as pd

    return pd.DataFrame(frame.to_dict(as_series=False))


def shares(lists, groups, name):
    """Return a group's visibility and exposure in lists of ids."""
    slots = [(groups[item] == name, 1 / log2(rank + 2)) for row in lists for rank, item in enumerate(row)]
    exposure = sum(weight for is_in, weight in slots if is_in) / sum(weight for _, weight in slots)
    return mean(is_in for is_in, _ in slots), exposure


def ndcg_by_user(lists, test, least=1):
    found = {}
    for user, (row, ratings) in enumerate(zip(lists, test.toarray().tolist(), strict=True)):
        relevant = {item for item, rating in enumerate(ratings) if rating >= least}
        if relevant:
            gain = sum(1 / log2(rank + 2) for rank, item in enumerate(row) if item in relevant)
            found[user] = gain / sum(1 / log2(rank + 2) for rank in range(min(len(row), len(relevant))))
    return found


def change_of(before, after):
    """Return the two means, the ends of the change's 95% interval, and the number of users."""
    differences = [after[user] - before[user] for user in before]
    users = len(differences)
    margin = scipy.stats.t.ppf(0.975, users - 1) * stdev(differences) / users**0.5
    change = mean(differences)
    return mean(before.values()), mean(after.values()), change - margin, change + margin, users
