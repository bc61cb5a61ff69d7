"""Each model's scores against its formula or its library's own predictions, and what it learns."""

import math
from collections import Counter, defaultdict

import polars as pl
import pytest

from tests.recommenders import planted

surprise = pytest.importorskip("surprise", exc_type=ImportError)
LEARNING = ["userknn", "itemknn", "bpr", "biasedmf", "svdpp"]


@pytest.mark.parametrize("model", LEARNING)
def test_learning_model_finds_the_planted_tastes(db, model):
    db.load_ratings(planted.ratings())
    db.recommend(model, k=5, depth=5)
    top = planted.lists(db, model)
    assert (top["user_id"] % 4 == top["item_id"] % 4).mean() > 0.6  # A quarter by chance.


@pytest.mark.parametrize(
    "shape",
    [
        {"users": 2500, "items": 1500, "each": 7, "tastes": 10, "liking": 30},
        {"users": 500, "items": 30, "each": 6, "tastes": 3},
    ],
    ids=["sparse", "few items"],
)
def test_ranking_models_beat_mostpop_with_their_defaults(db, shape):
    db.load_ratings(planted.ratings(**shape, seed=3))
    db.split()
    for model in ("mostpop", "bpr", "itemknn", "userknn"):
        db.recommend(model, depth=10)
    ndcg = dict(db._store.rows("select run, ndcg from effectiveness"))
    assert ndcg.pop("mostpop") < min(ndcg.values())


def test_mostpop_counts_each_training_user_once(db):
    rows = [(1, 7), (1, 7), (1, 7), (2, 8), (3, 8), (4, 9)]
    db.load_ratings(pl.DataFrame(rows, schema=["user_id", "item_id"], orient="row"))
    db.recommend("mostpop")
    assert planted.lists(db, "mostpop").filter(user_id=4).rows() == [(4, 8, 1, 2.0), (4, 7, 2, 1.0)]


def test_random_shows_every_item_about_equally(db):
    db.load_ratings(pl.DataFrame({"user_id": range(4000), "item_id": list(range(20)) * 200}))
    db.recommend("random", k=1, depth=1)
    shown = Counter(planted.lists(db, "random")["item_id"])
    assert len(shown) == 20
    assert all(140 < count < 260 for count in shown.values())


@pytest.mark.parametrize("model", ["userknn", "itemknn"])
def test_neighbour_scores_follow_their_formula(db, model):
    ratings = planted.ratings(users=25, items=20, each=6)
    items_of, users_of = defaultdict(set), defaultdict(set)
    for user, item, _ in ratings.iter_rows():
        items_of[user].add(item)
        users_of[item].add(user)

    def similarity(a, b):
        return len(a & b) / math.sqrt((len(a) + 2) * (len(b) + 2))

    db.load_ratings(ratings)
    db.recommend(model, neighbours=100, shrinkage=2, popularity_weight=0.5)
    for user, item, _, score in planted.lists(db, model).iter_rows():
        if model == "userknn":
            evidence = sum(similarity(items_of[user], items_of[other]) for other in users_of[item])
        else:
            evidence = sum(similarity(users_of[item], users_of[other]) for other in items_of[user])
        assert score == pytest.approx(evidence + 0.5 * len(users_of[item]) / 25)


@pytest.mark.parametrize(("model", "algorithm"), [("biasedmf", surprise.SVD), ("svdpp", surprise.SVDpp)])
def test_scores_are_those_of_surprise_on_the_explicit_ratings_unclipped(db, tmp_path, model, algorithm):
    implicit = (pl.col("user_id") == 3) | (pl.col("item_id") == 5) | (pl.int_range(pl.len()) % 7 == 0)
    ratings = planted.ratings(users=80, items=40).with_columns(
        rating=pl.when(implicit).then(0).when(pl.col("rating") > 3).then(5).otherwise(1)
    )
    db.load_ratings(ratings, implicit_value=0)
    db.recommend(
        model,
        seed=4,
        factors=6,
        epochs=25,
        learning_rate=0.02,
        item_bias_rate=0.01,
        regularisation=0.01,
        initial_spread=0.2,
    )

    ratings.filter(pl.col("rating") > 0).write_csv(tmp_path / "explicit.csv", include_header=False)
    data = surprise.Dataset.load_from_file(str(tmp_path / "explicit.csv"), surprise.Reader(sep=","))
    theirs = algorithm(
        n_factors=6, n_epochs=25, lr_all=0.02, lr_bi=0.01, reg_all=0.01, init_std_dev=0.2, random_state=4
    ).fit(data.build_full_trainset())
    ours = planted.lists(db, model)
    expected = [theirs.predict(str(user), str(item), clip=False).est for user, item, *_ in ours.iter_rows()]
    assert ours["model_score"].to_list() == pytest.approx(expected, abs=1e-10)
    assert ours["model_score"].max() > 5
    assert len(ours) == 80 * 40 - len(ratings)


@pytest.mark.parametrize("factor", [0.01, 25, 1e6])
def test_rating_model_gives_the_same_lists_on_another_scale(db, factor):
    db.load_ratings(planted.ratings())
    db.recommend("biasedmf", run="stars", depth=10)
    db.load_ratings(planted.ratings().with_columns(pl.col("rating") * factor), replace=True)
    db.recommend("biasedmf", run="scaled", depth=10)
    stars, scaled = planted.lists(db, "stars"), planted.lists(db, "scaled")
    assert stars["item_id"].equals(scaled["item_id"])
    assert scaled["model_score"].to_list() == pytest.approx((stars["model_score"] * factor).to_list())
