import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from geofair_db.recommenders.holdout import held_out
from tests.recommenders import planted
from tests.refusals import says

RATINGS = planted.ratings().with_columns(timestamp=pl.int_range(pl.len()).shuffle(seed=0) // 500)


def held(db):
    return db._store.rows("select user_id, item_id from ratings where part = 'test' order by all")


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
        db._store.rows("select user_id from ratings group by user_id, item_id having min(part) <> max(part)")
        == []
    )
    assert result.train + result.test == len(RATINGS)
    assert len(set(held(db))) == result.test < len(held(db))


def test_run_from_another_split_is_not_scored(db):
    db.load_ratings(RATINGS)
    db.recommend("random")
    assert db.split().outdated_runs == 1
    db.recommend("mostpop")
    scored = "select run from effectiveness where ndcg is not null"
    assert db._store.rows(scored) == [("mostpop",)]
    assert db.split(seed=1, replace=True).outdated_runs == 2
    assert db._store.rows(scored) == []


def test_basis_ratings_follows_the_split_and_history_keeps_the_old_figure(db):
    db.load_ratings(RATINGS)
    db.load_countries(planted.countries())
    db.recommend("mostpop")
    japan = "scheme = 'country' and basis = 'ratings' and group_name = 'JP'"
    before = db._store.value(f"select representation from representation where {japan}")
    db.split()
    train = db.frame("select item_id from ratings where part = 'train'").join(
        planted.countries(), on="item_id"
    )
    after = db._store.value(f"select representation from representation where {japan}")
    assert after == pytest.approx((train["country"] == "JP").mean())
    assert db._store.value(f"select min_share from disparity_history where {japan}") == before != after


def gaps(db, basis):
    query = "select run, disparate_exposure from disparity where group_name = 'rest' and basis = ?"
    return dict(db._store.rows(f"{query} and scheme = 'majority'", [basis]))


def test_a_new_split_withholds_the_gaps_that_rested_on_the_old_one(geofair, tmp_path):
    with geofair_db.connect(tmp_path / "a.duckdb") as db:
        db.load_ratings(RATINGS)
        db.load_countries(planted.countries())
        db.split()
        db.recommend("mostpop", depth=30)
        db.load_candidates(planted.lists(db, "mostpop").drop("model_score"), run="theirs")
        db.rerank("theirs", into="fair", basis="ratings")
        db.load_log(db.frame("select item_id, rank, 1.7e9 as timestamp from top_k"), run="log")
        items, ratings = gaps(db, "items"), gaps(db, "ratings")
        assert "withheld: 3" in str(db.split(seed=1, replace=True))
        # A log goes by today's labels and ratings, and keeps its past days in the history.
        assert [run for run, gap in gaps(db, "ratings").items() if gap is not None] == ["log"]
        assert gaps(db, "items") == items
        assert db.runs().filter("split_changed")["run"].to_list() == ["mostpop", "theirs", "fair"]
        kept = "select disparate_exposure from disparity_history where run = 'fair' and group_name = 'rest'"
        assert db._store.value(f"{kept} and basis = 'ratings'") == ratings["fair"]
        with pytest.raises(InputError, match="made under another split"):
            db.gate("fair", tolerance=0.01)
        db.report("fair", out=tmp_path / "page.html")
        db.rerank("theirs", into="refitted", basis="ratings")
        assert db.gate("refitted", tolerance=0.001)
        db.report("refitted", out=tmp_path / "page.html", replace=True)
    assert geofair("measure", tmp_path / "a.duckdb", "fair")[1].count("Gaps withheld: made under") == 3
    with geofair_db.connect(tmp_path / "a.duckdb") as db:
        assert db.split(replace=True).outdated_runs == 1
        assert gaps(db, "ratings") == ratings | {"refitted": None}


def test_a_loaded_split_withholds_gaps_only_if_training_changes(db):
    db.load_countries(planted.countries())
    db.load_ratings(RATINGS[::2], part="train")
    db.recommend("mostpop", depth=10)
    before = gaps(db, "ratings")
    db.load_ratings(RATINGS[1::2], part="test")
    db.load_ratings(RATINGS[1::4], part="test", replace=True)
    db.load_ratings(RATINGS[::2].reverse(), part="train", replace=True)
    assert gaps(db, "ratings") == before != {"mostpop": None}
    assert "withheld: 1" in str(db.load_ratings(RATINGS[::4], part="train", replace=True))
    assert gaps(db, "ratings") == {"mostpop": None}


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
    with pytest.raises(InputError, check=says(message)):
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
