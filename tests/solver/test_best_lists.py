"""The certificate's best lists, against trying every list and against an integer programme."""

from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

from geofair_db.solver.best_lists import best_lists
from geofair_db.solver.lists import ListConstraints


def best_of_all_lists(value, bonus, useful, constraints, weights):
    present = [column for column in range(len(value)) if value[column] > -np.inf and useful[column]]
    length = min(constraints.k, len(present))
    protected = present[: constraints.protect_top]
    lists = [[*protected, *rest] for rest in permutations(present[len(protected) :], length - len(protected))]
    return max(
        sum(weight * value[column] + bonus[column] for weight, column in zip(weights, columns, strict=False))
        for columns in lists
        if sum(column >= constraints.k for column in columns) <= constraints.newcomers
    )


@pytest.mark.parametrize("seed", range(80))
def test_no_list_within_the_guard_rails_is_better(seed):
    rng = np.random.default_rng(seed)
    users, width, k = 6, 8, int(rng.integers(1, 5))
    constraints = ListConstraints(k, int(rng.integers(k + 1)) * (seed % 3 == 0), [None, 0, 1, 2, 3][seed % 5])
    value, bonus = rng.normal(size=(2, users, width)) + np.arange(width) * 0.3
    if seed % 2:
        value, bonus = value.round(), bonus.round()
    value[0, rng.integers(1, width) :] = -np.inf
    useful = (rng.random((users, width)) < 0.9) | (np.arange(width) < k)
    weights = np.sort(rng.choice([1, 0.7, 0.5, 0.1], k))[::-1]

    expected = [
        best_of_all_lists(*user, constraints, weights) for user in zip(value, bonus, useful, strict=True)
    ]
    assert best_lists(value, bonus, useful, constraints, weights) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("max_changes", [1, 5, 12])
def test_long_lists_agree_with_an_integer_programme(max_changes):
    rng = np.random.default_rng(max_changes)
    users, width, k = 3, 60, 25
    value, bonus = rng.normal(size=(2, users, width)) + np.arange(width) * 0.05
    weights = 1 / np.log2(np.arange(k) + 2)
    # There is a variable for each rank and candidate.
    rules = [
        LinearConstraint(np.kron(np.eye(k), np.ones(width)), 1, 1),
        LinearConstraint(np.kron(np.ones(k), np.eye(width)), 0, 1),
        LinearConstraint(np.tile(np.arange(width) >= k, k), 0, max_changes),
    ]
    expected = []
    for user in range(users):
        gains = np.outer(weights, value[user]) + bonus[user]
        solved = milp(-gains.ravel(), constraints=rules, integrality=1, options={"mip_rel_gap": 0})
        expected.append(-solved.fun)

    found = best_lists(value, bonus, np.isfinite(value), ListConstraints(k, 0, max_changes), weights)
    assert found == pytest.approx(expected, abs=1e-6)
