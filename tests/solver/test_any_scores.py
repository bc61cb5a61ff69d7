"""The fit on arrays, for every kind of score, against plain counts and SciPy's programme."""

import os

import numpy as np
import polars as pl
import pytest

from geofair_db.solver import indexing, ties
from geofair_db.solver.certificate import loss_bound
from geofair_db.solver.cost import cost
from geofair_db.solver.lists import ListConstraints
from tests.solver.worlds import SCORES, World, world

SEEDS = range(6 * int(os.environ.get("GEOFAIR_SEEDS", 1)))


def by_the_two_sorts(made, pool, limits, prices):
    """Return each user's columns under these prices, from all of the candidates."""
    (k, top), lists = (made.constraints.k, made.constraints.protect_top), []
    keys = (
        np.floor(made.member * ties.group_keys(name for _, name in limits.groups)).sum(axis=1) % ties.MODULUS
    )
    admit, position = (
        np.floor(made.member * (each[0] / pool.price_step)).sum(axis=1) * pool.price_step for each in prices
    )
    for user, (items, scores) in enumerate(zip(made.item, made.score, strict=True)):
        items, scores = items[scores > -np.inf], scores[scores > -np.inf]
        own = ties.text_hashes([user]), keys[items].astype(np.int64), np.arange(1, len(items) + 1), k
        worth = scores / pool.base.units[user] + ties.tie_term(pool.tie_width[0], pool.tie_slope[0], *own)
        wanted = sorted(range(top, len(items)), key=(-worth - admit[items]).__getitem__)
        barred = [column for column in wanted if column >= k][made.constraints.newcomers :]
        chosen = sorted([column for column in wanted if column not in barred][: k - top])
        shown = [*range(min(top, len(items))), *sorted(chosen, key=(-worth - position[items]).__getitem__)]
        lists.append(shown + [-1] * (k - len(shown)))
    return np.array(lists)


def assert_statuses_are_true(made, rows, columns):
    amounts, base = made.amounts(columns)
    shares = amounts / base
    assert pytest.approx(shares, abs=1e-9) == rows.select("visibility", "exposure").to_numpy().T
    gaps = np.abs(shares - np.clip(shares, made.low - made.tolerance, made.high + made.tolerance)).max(axis=0)
    top_slot = made.weights[0] / base[1]
    for group, status in enumerate(rows["status"]):
        exact = made.low[group] == made.high[group] and not made.tolerance
        met = gaps[group] <= (1e-4 if exact else 1e-11)
        assert {
            "held": made.held[group],
            "free": made.low[group] == 0 and made.high[group] == 1,
            "met": met,
            "nearest": not met and gaps[group] <= top_slot[group],
            "adjusted": exact
            and shares[:, group].max() > made.high[group]
            and "out_of_reach" in rows["status"],
            "out_of_reach": not met,
            "missed": not met,
        }[status], (group, status)
    if "out_of_reach" in rows["status"]:
        assert made.least() is None


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scores", SCORES)
def test_no_status_is_false_and_the_lists_are_those_of_the_prices(scores, seed):
    made = world(
        1000 * seed + len(scores), scores, users=70, depth=36, schemes=1 + seed % 2, service=seed % 3 == 2
    )
    pool, limits, repair, rows, columns = made.repaired()
    assert_statuses_are_true(made, rows, columns)
    assert (columns == by_the_two_sorts(made, pool, limits, repair.prices)).all()


@pytest.mark.parametrize("scores", ["logits", "counts"])
@pytest.mark.parametrize("service", [False, True])
def test_the_number_of_threads_changes_nothing(monkeypatch, scores, service):
    monkeypatch.setattr(indexing, "BLOCK", 64)
    made = world(3, scores, users=300, service=service)
    results = []
    for threads in (1, 4):
        monkeypatch.setattr(pl, "thread_pool_size", lambda threads=threads: threads)
        pool, limits, repair, rows, columns = made.repaired()
        assert_statuses_are_true(made, rows, columns)
        assert (columns == by_the_two_sorts(made, pool, limits, repair.prices)).all()
        results.append((repair.prices.tolist(), cost(pool, repair.lists)))
    assert results[0] == results[1]


@pytest.mark.parametrize("scores", SCORES)
def test_with_enough_users_a_limit_is_met_or_proved_out_of_reach(scores):
    seen = set()
    for seed in SEEDS:
        made = world(
            seed, scores, users=600, rails={"max_changes": [None, 3, 1][seed % 3]}, schemes=1 + seed % 2
        )
        _, _, _, rows, columns = made.repaired()
        seen |= set(rows["status"])
        (had, base), (has, _) = made.amounts(made.plain), made.amounts(columns)
        assert np.abs(has - had)[:, made.held].max() <= 0.001 * base.max()
    assert "met" in seen and "missed" not in seen


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("traffic", [False, True])
@pytest.mark.parametrize(
    "weights", [[1, 0.63, 0.5, 0.43], [1, 0.7, 0.49, 0.343], [3, 3, 1, 1], [2, 2, 2, 2]], ids=str
)
@pytest.mark.parametrize("rails", [{}, {"protect_top": 1, "max_changes": 2}], ids=str)
def test_every_mix_of_a_services_options_loses_nearly_the_least(rails, weights, traffic, relative):
    rng = np.random.default_rng(len(rails) + 2 * traffic)
    country, genre = rng.choice(3, 300, p=[0.65, 0.25, 0.1]), rng.random(300) < 0.3
    # France lies inside the EU, and a genre cuts across both.
    member = np.array([country > 0, 0 * genre, country == 2, 0 * genre, genre, 0 * genre], dtype=float).T
    item = rng.random((300, 300)).argsort(axis=1)[:, :14]
    score = np.exp(
        0.2 * (rng.normal(size=item.shape) + (country == 0)[item] + genre[item])
        + 0.3 * rng.normal(size=(300, 1))
    )
    order, keen = np.argsort(-score, axis=1), rng.integers(1, 4, 300)
    made = World(
        np.take_along_axis(item, order, 1),
        np.take_along_axis(score, order, 1),
        member,
        [(scheme, name) for scheme in ("eu", "fr", "genre") for name in (scheme, "unknown")],
        np.array([0.34, np.nan, 0.12, np.nan, 0, np.nan]),
        np.array([1, np.nan, 1, np.nan, 0.38, np.nan]),
        True,
        ListConstraints(4, **rails),
        np.array(weights, dtype=float),
        keen / keen.mean() if traffic else None,
        relative,
    )
    pool, limits, repair, rows, columns = made.repaired()
    assert_statuses_are_true(made, rows, columns)
    assert set(rows["status"]) == {"met", "held"}
    loss, least = made.loss(columns), made.least()
    assert cost(pool, repair.lists).fitted_loss == pytest.approx(loss)
    assert 0.9 * least <= loss_bound(pool, limits, repair, loss) <= least * (1 + 1e-6)
    assert least * (1 - 1e-6) <= loss <= 1.05 * least


@pytest.mark.parametrize("seed", range(6))
def test_rules_that_collide_are_named_and_their_largest_relative_miss_is_the_least_possible(seed):
    made = world(seed, "logits", users=150, depth=16, schemes=2, own=True, hard=False, rails={}, overlap=0)
    # Two floors that share a scheme, and a cap across it, ask for more than there is.
    made.low[~made.held], made.high[~made.held] = 0, 1
    other = made.groups.index(("b", "b0"))
    made.low[:2], made.high[other] = (0.68, 0.45), 0.4 + 0.05 * seed
    _, _, _, rows, columns = made.repaired(both_passes=False)
    shares = np.divide(*made.amounts(columns))[0]
    misses = [1 - shares[0] / made.low[0], 1 - shares[1] / made.low[1], shares[other] / made.high[other] - 1]
    assert max(misses) == pytest.approx(made.least(kinds=1, minimax=True), abs=0.006)
    assert rows["status"][:2].to_list() == ["out_of_reach"] * 2
    assert any('"a0" of "a", "a1" of "a"' in reason and "collide" in reason for reason in rows["reason"][:2])


def test_scores_that_no_price_admits_have_no_say():
    made = world(3, "probabilities", users=400, own=False, hard=False, rails={})
    expected = None
    for mask in (-1.0, -1e4, -1e12):
        made.score[:, 25:] = np.where(made.score[:, 25:] > -np.inf, mask, -np.inf)
        _, _, _, rows, columns = made.repaired()
        expected = columns if expected is None else expected
        assert (columns == expected).all() and columns.max() < 25
        assert set(rows["status"]) <= {"met", "nearest", "held"}


def test_a_miss_without_a_proof_is_not_called_out_of_reach():
    # The protected slots are all of group 0, and hold 61% of the exposure but only 50% of the slots.
    item, member = (
        np.tile([0, 1, 2, 3], (200, 1)),
        np.array([[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0]], dtype=float),
    )
    score = -np.cumsum(np.random.default_rng(0).random(item.shape), axis=1)
    groups, weights = [("s", "a"), ("s", "b"), ("s", "unknown")], 1 / np.log2([2, 3])

    def statuses(share):
        shares = np.array([share, 1 - share, np.nan])
        made = World(item, score, member, groups, shares, shares, False, ListConstraints(2, 1), weights)
        return made.repaired()[3]

    # 70% of the slots can be had, and so can 70% of the exposure, but each takes other lists.
    assert statuses(0.7)["status"].to_list() == ["missed", "missed", "held"]
    assert "its slots are on target" in statuses(0.7)["reason"][0]
    # No lists give group 0 only 55% of the exposure.
    assert statuses(0.55).row(1)[-2:] == (
        "out_of_reach",
        "the guard rails and the candidates allow no more exposure",
    )
