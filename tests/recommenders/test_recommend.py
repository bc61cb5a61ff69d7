"""What every model's run promises."""

import json

import polars as pl
import pytest

from geofair_db import InputError
from geofair_db.recommenders import selection
from geofair_db.recommenders.models import MODELS
from tests.recommenders import planted
from tests.refusals import says
from tests.stores import empty_store, remembered

RATINGS = planted.ratings(users=60)
every_model = pytest.mark.parametrize("model", MODELS)


@pytest.fixture
def rated(db):
    return load_ratings(db)


@remembered
def load_ratings(db):
    db.load_ratings(RATINGS)


@every_model
def test_deep_list_is_exactly_the_unseen_items_in_order(rated, model):
    rated.split()
    result = rated.recommend(model)
    train = rated.frame("select user_id, item_id from ratings where part = 'train'")
    everything = train.select("user_id").unique().join(train.select("item_id").unique(), how="cross")
    found = planted.lists(rated, model)
    assert (
        found.select("user_id", "item_id")
        .sort(pl.all())
        .equals(everything.join(train, on=["user_id", "item_id"], how="anti").sort(pl.all()))
    )
    assert found.equals(found.sort("user_id", -pl.col("model_score"), "item_id"))
    assert found.select((pl.col("rank") == pl.int_range(1, pl.len() + 1).over("user_id")).all()).item()
    assert found["model_score"].abs().max() < 100
    assert (result.users, result.rows) == (60, len(found))


@every_model
def test_lists_depend_on_neither_row_order_nor_block_size(rated, model, monkeypatch):
    rated.recommend(model, run="first", depth=70, seed=5)
    rated.load_ratings(RATINGS.sample(fraction=1, shuffle=True, seed=1), replace=True)
    monkeypatch.setattr(selection, "BLOCK_SCORES", 500)
    rated.recommend(model, run="second", depth=70, seed=5)
    first, second = planted.lists(rated, "first"), planted.lists(rated, "second")
    assert first.drop("model_score").equals(second.drop("model_score"))
    assert first["model_score"].to_list() == pytest.approx(second["model_score"].to_list(), abs=1e-12)


@pytest.mark.parametrize("model", ["random", "bpr", "biasedmf", "svdpp"])
def test_seed_decides_the_lists(rated, model):
    for run, seed in [("a", 1), ("again", 1), ("b", 2)]:
        rated.recommend(model, run=run, seed=seed, depth=10)
    assert planted.lists(rated, "a").equals(planted.lists(rated, "again"))
    assert not planted.lists(rated, "a").equals(planted.lists(rated, "b"))


@every_model
def test_each_parameter_is_stored_and_alters_the_scores(rated, model):
    rated.recommend(model, depth=10)
    for name, default in MODELS[model].defaults.items():
        value = 3 if isinstance(default, int) else default / 2
        rated.recommend(model, run=name, depth=10, seed=0, **{name: value})
        assert not planted.lists(rated, name).equals(planted.lists(rated, model))
        assert json.loads(rated._store.value("select options from runs where run = ?", [name])) == {
            "model": model,
            "parameters": {**MODELS[model].defaults, name: value},
            "seed": 0,
            "depth": 10,
        }


@every_model
def test_test_ratings_are_not_learnt_from(rated, model):
    rated.split()
    rated.recommend(model, run="split", depth=10)
    train = rated.frame("select user_id, item_id, rating from ratings where part = 'train'")
    with empty_store() as other:
        other.load_ratings(train)
        other.recommend(model, depth=10)
        assert planted.lists(other, model).equals(planted.lists(rated, "split"))


def test_best_k_of_every_country_follow_the_depth(rated):
    rated.load_countries(planted.countries())
    rated.recommend("bpr", run="all")
    rated.recommend("bpr", run="cut", depth=4, k=2)
    labels = planted.countries().with_columns(pl.col("country").str.split("|")).explode("country")
    wanted = (
        planted.lists(rated, "all")
        .join(labels, on="item_id")
        .filter((pl.col("rank") <= 4) | (pl.col("rank").rank().over("user_id", "country") <= 2))
        .unique(["user_id", "item_id"])
        .sort("user_id", "rank")
    )
    assert planted.lists(rated, "cut").drop("rank").equals(wanted.drop("rank", "country"))


def test_loaded_catalogue_limits_what_is_recommended(rated):
    rated.load_countries(planted.countries())
    rated.load_catalogue(pl.DataFrame({"item_id": [*range(30), 999]}))
    assert rated.recommend("itemknn").untrained_items == 1
    assert set(planted.lists(rated, "itemknn")["item_id"]) == set(range(30))


def test_user_is_offered_the_catalogue_of_their_segment(rated):
    rated.load_countries(planted.countries())
    rated.load_segments(pl.DataFrame({"user_id": range(40), "segment": ["north", "south"] * 20}))
    where = ["north"] * 20 + ["south"] * 20 + [None] * 20
    rated.load_catalogue(pl.DataFrame({"item_id": range(60), "segment": where}))
    rated.recommend("random")
    found = planted.lists(rated, "random")
    for users, own in [(range(0, 40, 2), range(20)), (range(1, 40, 2), range(20, 40)), (range(40, 60), [])]:
        assert set(found.filter(pl.col("user_id").is_in(users))["item_id"]) == {*own, *range(40, 60)}


@pytest.mark.parametrize("model", ["mostpop", "random", "userknn", "itemknn", "bpr"])
def test_text_ids_survive_and_a_user_who_saw_everything_is_counted(db, model):
    db.load_ratings(pl.DataFrame({"user_id": ["a", "a", "b", "c"], "item_id": ["007", "7", "7", "007"]}))
    result = db.recommend(model)
    assert planted.lists(db, model).drop("model_score").rows() == [("b", "007", 1), ("c", "7", 1)]
    assert db._store.rows("select user_no from geofair_top order by 1") == [(0,), (1,)]
    assert (result.users_without_list, result.short_lists) == (1, 2)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("als", {}, "no model"),
        ("mostpop", {"factors": 3}, "takes none"),
        ("bpr", {"neighbours": 3}, "It takes --factors"),
        ("bpr", {"factors": 2.5}, "whole number"),
        ("bpr", {"learning_rate": float("nan")}, "--learning-rate must be"),
        ("bpr", {"seed": -1}, "--seed must be"),
        ("bpr", {"depth": 5}, "cannot fill lists of 10"),
        ("bpr", {"learning_rate": 10, "regularisation": 100}, "diverged"),
        ("biasedmf", {"learning_rate": 5}, "diverged"),
        ("random", {"run": "mostpop", "replace": False}, "exists"),
    ],
)
def test_refusal_names_the_cause_and_keeps_the_old_run(rated, model, options, message):
    rated.recommend("mostpop")
    before = planted.lists(rated, "mostpop")
    with pytest.raises(InputError, check=says(message)):
        rated.recommend(model, **{"run": "mostpop", "replace": True} | options)
    assert planted.lists(rated, "mostpop").equals(before)


@pytest.mark.parametrize("ratings", [RATINGS.drop("rating"), RATINGS.with_columns(rating=1)])
def test_rating_model_refuses_ratings_that_say_nothing(db, ratings):
    db.load_ratings(ratings)
    with pytest.raises(InputError, match="predicts ratings"):
        db.recommend("svdpp")


def test_nothing_to_train_on_or_to_recommend_is_refused(db):
    db.load_countries(planted.countries())
    with pytest.raises(InputError, match="no training ratings"):
        db.recommend("mostpop")
    db.load_ratings(pl.DataFrame({"user_id": [1, 2], "item_id": [5, 5]}))
    with pytest.raises(InputError, match="nothing to recommend"):
        db.recommend("mostpop")


@every_model
def test_library_call_is_silent(rated, model, capfd):
    rated.recommend(model)
    assert capfd.readouterr() == ("", "")
