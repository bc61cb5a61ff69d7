import numpy as np
import polars as pl
import pytest

from geofair_db import InputError
from geofair_db.recommenders.holdout import held_out
from tests.recommenders import planted

RATINGS = planted.ratings().with_columns(timestamp=pl.int_range(pl.len()).shuffle(seed=0) // 500)


def held(db):
    return db.rows("select user_id, item_id from ratings where part = 'test' order by all")


@pytest.mark.parametrize("share", [0.01, 0.2, 0.5, 0.9])
@pytest.mark.parametrize("longest", [1, 2, 3, 7, 60])
def test_share_is_met_however_short_the_histories(share, longest):
    counts = np.random.default_rng(longest).integers(1, longest + 1, 500)
    user = np.repeat(np.arange(500), counts)
    tested = np.bincount(user, held_out(user, None, share=share, seed=1))
    assert abs(tested.sum() - share * len(user)) <= 0.5
    assert (tested == counts).sum() == max(0, tested.sum() - (len(user) - 500))


def test_each_user_gives_their_share_and_no_position_is_favoured():
    user = np.repeat(np.arange(4000), 12)
    marked = held_out(user, np.zeros(len(user)), share=0.2, seed=0).reshape(4000, 12)
    assert set(marked.sum(axis=1)) == {2, 3}
    assert marked.mean(axis=0) == pytest.approx(0.2, abs=0.025)
    assert marked[:2000].mean() == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("by", ["random", "time"])
def test_seed_decides_the_split_and_row_order_does_not(db, by):
    db.load_ratings(RATINGS)
    db.split(by=by, seed=3)
    first = held(db)
    db.load_ratings(RATINGS.reverse(), replace=True)
    db.split(by=by, seed=3)
    assert held(db) == first
    db.split(by=by, seed=4, replace=True)
    assert held(db) != first
    assert len(held(db)) == round(0.2 * len(RATINGS))


def test_split_by_time_holds_out_each_users_latest(db):
    db.load_ratings(RATINGS)
    db.split(by="time", test_share=0.3)
    spans = db.frame(
        """
        select max("timestamp") filter (part = 'train') as last,
            min("timestamp") filter (part = 'test') as next
        from ratings group by user_id
        """
    )
    assert (spans["last"] <= spans["next"]).all()
    assert spans["last"].null_count() == 0


@pytest.mark.parametrize("by", ["random", "time"])
def test_repeated_pair_is_on_one_side_and_counts_once(db, by):
    db.load_ratings(pl.concat([RATINGS, RATINGS.head(900).with_columns(pl.col("timestamp") + 4)]))
    result = db.split(by=by)
    assert (
        db.rows("select user_id from ratings group by user_id, item_id having min(part) <> max(part)") == []
    )
    assert result.train + result.test == len(RATINGS)
    assert len(set(held(db))) == result.test < len(held(db))


def test_run_from_another_split_is_not_scored(db):
    db.load_ratings(RATINGS)
    db.recommend("random")
    assert db.split().outdated_runs == 1
    db.recommend("mostpop")
    scored = "select run from effectiveness where ndcg is not null"
    assert db.rows(scored) == [("mostpop",)]
    assert db.split(seed=1, replace=True).outdated_runs == 2
    assert db.rows(scored) == []


def test_basis_ratings_follows_the_split_and_history_keeps_the_old_figure(db):
    db.load_ratings(RATINGS)
    db.load_countries(planted.countries())
    db.recommend("mostpop")
    japan = "scheme = 'country' and basis = 'ratings' and group_name = 'JP'"
    before = db.value(f"select representation from representation where {japan}")
    db.split()
    train = db.frame("select item_id from ratings where part = 'train'").join(
        planted.countries(), on="item_id"
    )
    after = db.value(f"select representation from representation where {japan}")
    assert after == pytest.approx((train["country"] == "JP").mean())
    assert db.value(f"select min_share from disparity_history where {japan}") == before != after


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replace": False}, "already split"),
        ({"test_share": 20}, "below 1"),
        ({"test_share": float("nan")}, "below 1"),
        ({"by": "date"}, "random or time"),
        ({"by": "time"}, "needs a timestamp"),
        ({"seed": 1.5}, "whole number"),
    ],
)
def test_refusal_names_the_cause_and_keeps_the_split(db, options, message):
    db.load_ratings(RATINGS.drop("timestamp"))
    db.split(seed=9)
    before = held(db)
    with pytest.raises(InputError, match=message):
        db.split(**{"replace": True} | options)
    assert held(db) == before


def test_command_splits(geofair, tmp_path):
    path = tmp_path / "a.duckdb"
    RATINGS.head(1000).write_csv(tmp_path / "all.csv")
    RATINGS.head(1).write_csv(tmp_path / "one.csv")
    geofair("load-ratings", path, tmp_path / "one.csv")
    code, _, err = geofair("split", path)
    assert code == 2
    assert "at least 2 ratings" in err
    geofair("load-ratings", path, tmp_path / "all.csv", "--replace")
    code, out, _ = geofair("split", path, "--test-share", 0.25, "--by", "time", "--seed", 2)
    assert code == 0
    assert out.startswith("Held out 250 ratings (25.00%), each user's latest. Training has 750.")
