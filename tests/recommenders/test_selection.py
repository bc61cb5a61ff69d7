import numpy as np
import polars as pl
import pytest

from geofair_db.recommenders import selection, shared_order
from geofair_db.recommenders.training import SharedScorer, Training


def training_of(seen):
    user, item = np.nonzero(seen)
    return Training(user, item, np.ones(len(user)))


def ranked(scores, seen, **options):
    blocks = selection.ranked_blocks(lambda a, b: scores[a:b].copy(), training_of(seen), **options)
    return pl.concat(blocks)


@pytest.mark.parametrize("users_are_alike", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_lists_are_those_of_a_plain_loop(seed, users_are_alike, monkeypatch):
    rng = np.random.default_rng(seed)
    users, items, k = rng.integers(1, 12), rng.integers(2, 70), int(rng.integers(1, 4))
    depth = k + int(rng.integers(0, 40))
    scores = rng.integers(-6, 7, (users, items)) * rng.choice([0.25, -(2.0**-80), 2.0**70])
    seen = rng.random((users, items)) < rng.choice([0.1, 0.9])
    seen[:, -1] = True
    pools = [np.flatnonzero(rng.random(items) < share) for share in rng.random(seed % 5) ** 2]
    offer = selection.Availability(rng.random((2, items)) < 0.9, rng.integers(2, size=users))
    monkeypatch.setattr(selection, "BLOCK_SCORES", 150)
    monkeypatch.setattr(selection, "SLICE_SCORES", 50)
    monkeypatch.setattr(shared_order, "BLOCK_PAIRS", 150)
    if users_are_alike:
        scores[:] = scores[0]

    expected = []
    for user in range(users):
        unseen = [
            item for item in range(items) if not seen[user, item] and offer.items[offer.segment[user], item]
        ]
        unseen.sort(key=lambda item: (-scores[user, item], item))
        kept = set(unseen[:depth]).union(*([i for i in unseen if i in pool][:k] for pool in pools))
        in_order = [item for item in unseen if item in kept]
        expected += [(user, item, rank, scores[user, item]) for rank, item in enumerate(in_order, 1)]

    options = {"depth": depth, "k": k, "pools": pools, "availability": offer}
    assert ranked(scores, seen, **options).rows() == expected
    if users_are_alike:
        blocks = shared_order.ranked_blocks(SharedScorer(scores[0]), training_of(seen), **options)
        assert pl.concat(blocks).rows() == expected


def test_scores_keep_twelve_digits():
    scores = np.random.default_rng(0).normal(size=(3, 4000))
    seen = np.zeros(scores.shape, bool)
    seen[:, -1] = True
    found = ranked(scores, seen, depth=4000, k=10)
    np.testing.assert_allclose(found["model_score"], scores[found["user"], found["item"]], rtol=1e-12)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_score_that_is_not_finite_is_never_ranked(bad):
    with pytest.raises(FloatingPointError):
        ranked(np.array([[1.0, bad, 2.0]]), np.array([[0, 0, 1]]), depth=2, k=1)
