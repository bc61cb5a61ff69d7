"""The scorer, the literal swaps and the verdict behind the comparison with the peers."""

from math import log2

import numpy as np
import pytest

from benchmarks.peers.contest import Case, Row
from benchmarks.peers.method import Method, Space, Swaps
from benchmarks.peers.problem import Problem
from benchmarks.peers.scorer import Scores, score
from benchmarks.peers.search import best_settings
from benchmarks.peers.swaps import literal_swaps
from benchmarks.peers.table import markdown, verdict
from tests import oracles

W2 = 1 / log2(3)
# Items 0 to 2 are in group 0 and item 3 in group 1. User 0 has three held-out items, and user 1 none.
SMALL = Problem(
    starts=np.array([0, 3, 7]),
    item=np.array([0, 1, 3, 2, 0, 1, 3]),
    score=np.array([9.0, 5, 4, 8, 6, 3, 1]),
    group=np.array([0, 0, 0, 1]),
    relevant=np.array([[0, 1], [0, 2], [0, 3]]),
    k=2,
)


def generated(seed, groups, users=300, items=120, k=5):
    random = np.random.default_rng(seed)
    group = random.permutation(np.arange(items) % (groups + 2)) % groups
    scores = random.normal(size=(users, items)) + random.normal(0, 0.4, groups)[group]
    best = [np.argsort(-own)[: random.integers(40, 80)] for own in scores]
    return Problem(
        starts=np.cumsum([0, *map(len, best)]),
        item=np.concatenate(best),
        score=np.concatenate([own[order] for own, order in zip(scores, best, strict=True)]),
        group=group,
        relevant=np.argwhere(scores + random.normal(size=scores.shape) > 2.5),
        k=k,
    )


def swapped(problem):
    method = Swaps(problem)
    return method.lists(method.configured({})())


def test_scores_of_a_case_worked_by_hand():
    scores = score(SMALL, np.array([[3, 0], [2, 3]]))
    assert scores.visibility_gap == pytest.approx(2 / 4 - 1 / 4)
    assert scores.exposure_gap == pytest.approx((1 + W2) / (2 + 2 * W2) - 1 / 4)
    assert scores.loss == pytest.approx(1 - (4 + 9 * W2 + 8 + W2) / (9 + 5 * W2 + 8 + 6 * W2))
    assert scores.ndcg == pytest.approx(1 / (1 + W2))
    assert scores.ndcg_change == pytest.approx(1 / W2 - 1)


@pytest.mark.parametrize(
    "lists, why", [([[0, 0], [2, 0]], "repeats"), ([[0, 2], [2, 0]], "not among"), ([[0, 1]], "expected 2")]
)
def test_lists_that_cheat_are_not_scored(lists, why):
    with pytest.raises(ValueError, match=why):
        score(SMALL, np.array(lists))


@pytest.mark.parametrize("seed", range(3))
def test_scores_of_a_sample_equal_those_of_a_plain_loop(seed):
    whole = generated(seed, groups=6)
    users, rows = range(0, 300, 3), whole.rows()
    ranked = {u: list(zip(whole.item[rows[u]], whole.score[rows[u]], strict=True)) for u in users}
    lists = {u: [item for item, _ in pairs[9:0:-2]] for u, pairs in ranked.items()}
    weights = {item: {group: 1} for item, group in enumerate(whole.group)}
    targets = oracles.representation(list(weights), weights)
    gaps = [
        max(abs(oracles.shares(lists, weights, e)[g] - targets[g]) for g in targets) for e in (False, True)
    ]
    best = oracles.total_score(oracles.plain(ranked, 5), ranked)
    ndcgs = [
        sum(oracles.weight(r) for r, item in enumerate(lists[u], 1) if item in liked)
        / sum(oracles.weight(r + 1) for r in range(min(5, len(liked))))
        for u in users
        if (liked := {item for user, item in whole.relevant.tolist() if user == u})
    ]
    found = score(whole.sample(100), np.array(list(lists.values())))
    assert [found.visibility_gap, found.exposure_gap] == pytest.approx(gaps)
    assert found.loss == pytest.approx(1 - oracles.total_score(lists, ranked) / best)
    assert found.ndcg == pytest.approx(np.mean(ndcgs))


def test_swaps_take_the_cheapest_entries_and_then_the_cheapest_rise():
    # Entries cost 1, 3 and 5, and two are wanted. Rises then cost 5 and 4, and one evens the exposure.
    scores = [[9, 5, 4], [7, 6, 3], [9, 8, 3]]
    groups = [bytes([0, 0, 1])] * 3
    assert literal_swaps(scores, groups, [2 / 3, 1 / 3], 2) == [[0, 2], [2, 0], [0, 1]]


def test_a_taker_jumps_over_a_group_that_is_on_target():
    # Each group has its third of the slots, and group 1 has just the exposure that it should.
    scores, groups = [[3, 2, 1], [6, 4, 2]], [bytes([0, 1, 2])] * 2
    middle = W2 / (1 + W2 + 0.5)
    assert literal_swaps(scores, groups, [(1 - middle) / 2, middle, (1 - middle) / 2], 3) == [
        [2, 1, 0],
        [0, 1, 2],
    ]


@pytest.mark.parametrize("seed, groups", list(enumerate([2, 2, 3, 6, 6, 9])))
def test_swaps_reach_the_targets_at_nearly_the_least_loss(seed, groups):
    problem = generated(seed, groups, users=40)
    lists = swapped(problem)
    scores = score(problem, lists)
    assert score(problem, problem.plain()).gap > 0.03
    # A group that drops out is within half a swap of its target, and the last is left with the sum.
    assert scores.visibility_gap <= (groups - 1) / 2 / lists.size + 1e-12
    assert scores.exposure_gap <= (groups - 1) / 2 / lists.size

    rows = enumerate(problem.rows())
    ranked = {u: list(zip(problem.item[own], problem.score[own], strict=True)) for u, own in rows}
    weights = {item: {group: 1} for item, group in enumerate(problem.group)}
    reached = [oracles.amounts(dict(enumerate(lists)), weights, exposure)[0] for exposure in (False, True)]
    least = oracles.least_loss(ranked, weights, 5, *({g: (x, x) for g, x in one.items()} for one in reached))
    loss = scores.loss * oracles.total_score(oracles.plain(ranked, 5), ranked)
    assert least - 1e-6 <= loss <= (1.02 if groups == 2 else 1.25) * least


def test_swaps_stop_when_a_group_has_no_more_candidates():
    lists = literal_swaps([[3, 2, 1], [3, 2, 1], [1]], [bytes([0, 0, 1]), bytes(3), bytes(1)], [0.1, 0.9], 2)
    assert lists == [[2, 0], [0, 1], [0]]


def test_the_search_closes_in_on_the_best_value():
    class Bonus(Method):
        space = Space("bonus", [-4, -2, 0, 2, 4], [{}], zooms=14, users=100)

        def configured(self, settings):
            lifted = self.problem.score + settings["bonus"] * self.problem.group[self.problem.item]
            return lambda: [
                self.problem.item[own][np.argsort(-lifted[own])[:5]] for own in self.problem.rows()
            ]

        def lists(self, result):
            return np.array(result)

    problem = generated(1, groups=2)
    method = Bonus(problem)
    gaps = {}
    for name, settings in (("none", {"bonus": 0}), ("best", best_settings(Bonus, problem)[0])):
        gaps[name] = score(problem, method.lists(method.configured(settings)())).gap
    assert gaps["best"] < 0.01 < 0.05 < gaps["none"]


def row(title, gap, loss, seconds):
    return Row(title, Scores(gap, gap / 2, loss, 0.2, -0.01), seconds, 1e8)


@pytest.mark.parametrize(
    "peer, said",
    [
        (row("peer", 0.01, 0.001, 2.0), "holds"),
        (row("peer", 0.01, 0.001, 1.9), "missed on time"),
        (row("peer", 0.00005, 0.002, 2.0), "holds, with level gaps"),
        (row("peer", 0.00001, 0.003, 2.0), "missed on gaps"),
        (row("peer", 0.0001, 0.0019, 1.0), "missed on time, loss"),
        (Row("peer", note="would not install"), "no peer ran"),
    ],
)
def test_the_verdict_names_each_part_that_is_missed(peer, said):
    case = Case(
        "case", 10**4, 10**6, 10**5, row("plain", 0.1, 0, 0), row("ours", 0.00005, 0.002, 1.0), [peer]
    )
    assert verdict(case)[0] == said
    assert f"| case | {said} |" in markdown([case])
    assert "\n| peer |" in markdown([case])
