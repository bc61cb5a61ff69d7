"""NDCG has one formula in SQL and one in NumPy. Every path must give the figures of a plain loop."""

from math import log2

import numpy as np
import polars as pl
import pytest

from geofair_db.metrics import ndcg
from geofair_db.reranking import accuracy
from tests.onecall.experiment import change_of, generate, ratings_of, table_of


def scores_by_loop(lists, test, k):
    scores = {}
    for (user,), rated in test.group_by("user_id"):
        relevant = set(rated["item_id"])
        shown = lists.filter(user_id=user).sort("rank")["item_id"][:k]
        if len(shown):
            gain = sum(1 / log2(place + 2) for place, item in enumerate(shown) if item in relevant)
            scores[user] = gain / sum(1 / log2(place + 2) for place in range(min(k, len(relevant))))
    return scores


def figures(change):
    return change.before, change.after, change.low, change.high, change.users


@pytest.mark.parametrize(("seed", "k", "id_prefix"), [(0, 10, None), (1, 3, "id-"), (2, 1, None)])
def test_unsaved_lists_stored_lists_and_the_view_agree_with_a_loop(db, monkeypatch, seed, k, id_prefix):
    monkeypatch.setattr(accuracy, "SLOTS_AT_ONCE", 30 * k)

    def with_ids(frame):
        ids = pl.col("^.*_id$")
        return frame.with_columns(ids.cast(pl.String).str.replace("^", id_prefix)) if id_prefix else frame

    experiment = generate(seed)
    # Some users have short lists, and some have test items but no list.
    candidates = experiment.frame().with_columns(rank=pl.int_range(1, pl.len() + 1).over("user_id"))
    user = pl.col("user_id")
    candidates = with_ids(candidates.filter(user % 11 != 1, (user % 7 != 2) | (pl.col("rank") <= 2)))
    test = with_ids(ratings_of(experiment.test))
    ratings = [with_ids(ratings_of(experiment.train)).with_columns(part=pl.lit("train"))]
    db.load_countries(with_ids(table_of(experiment.countries, "country")))
    db.load_ratings(pl.concat([*ratings, test.with_columns(part=pl.lit("test"))]))
    db.load_candidates(candidates, run="plain", k=k)

    unsaved = db.rerank("plain", into="fair").ndcg
    last_step = db.frontier("plain", steps=3).row(-1, named=True)
    with db._store.reading():
        stored = ndcg.stored_changes(db._store)["fair"]
        in_view = dict(db._store.rows("select user_id, ndcg from user_effectiveness where run = 'fair'"))

    after = scores_by_loop(db.lists("fair"), test, k)
    expected = change_of(scores_by_loop(candidates, test, k), after)
    assert expected[0] != expected[1]
    assert figures(unsaved) == pytest.approx(expected, abs=1e-12)
    assert stored == unsaved
    assert (last_step["ndcg"], last_step["ndcg_change_low"]) == (unsaved.after, unsaved.low)
    assert in_view == pytest.approx(after, abs=1e-12)


def test_the_longest_list_of_hits_has_an_ndcg_of_one_in_any_order():
    ranks = np.random.default_rng(0).permutation(1000) + 1
    assert ndcg.by_user(np.zeros(1000, dtype=int), ranks, np.array([5000]), k=1000).tolist() == [1.0]
