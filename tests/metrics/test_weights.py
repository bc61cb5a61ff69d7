"""Rank weights and traffic in the views, against plain loops and against repeating each user."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from geofair_db import GeofairError
from geofair_db.rank_weights import weights
from tests import served
from tests.cases import lists_of

BY_RANK = {"9,4,4,1,0.5": [9, 4, 4, 1, 0.5], "geometric:0.6": [0.6**n for n in range(5)]}


def candidates(seed=0):
    random = np.random.default_rng(seed)
    items = [10 + random.permutation(62)[:25] for _ in range(40)]
    pairs = {"user_id": np.repeat(np.arange(100, 140), 25), "item_id": np.concatenate(items)}
    return pl.DataFrame(pairs).with_columns(score=random.random(1000))


def load(db, rows, run, rank_weights="log", traffic=None):
    db.load_candidates(rows, run=run, k=5, rank_weights=rank_weights, traffic=traffic)


def as_frame(traffic):
    return pl.DataFrame({"user_id": list(traffic), "weight": [float(weight) for weight in traffic.values()]})


@pytest.mark.parametrize("scale", [1, 1e-30, 1e300])
@pytest.mark.parametrize("spec", BY_RANK)
def test_shares_margins_and_losses_equal_a_plain_loops(db, spec, scale):
    traffic = dict(zip(range(103, 150), np.random.default_rng(1).lognormal(0, 2, 47).tolist(), strict=True))
    traffic[110] = 0
    load(served.label(db), candidates(), "plain", spec, as_frame({u: w * scale for u, w in traffic.items()}))
    db.rerank("plain", into="fair", scheme="eu", basis="law", k=4)
    mean = np.mean([traffic[user] for user in range(103, 140)])
    relative = {user: traffic.get(user, mean) / mean for user in range(100, 140)}
    for run in ("plain", "fair"):
        slots = [
            {"user_id": user, "item_id": item, "rank": rank, "traffic": relative[user], "segment": None}
            for user, items in lists_of(db, run).items()
            for rank, item in enumerate(items, 1)
        ]
        for by, basis in [((), "items"), (("segment",), "law")]:
            found = db.measure(run, scheme="eu", basis=basis, per_segment=bool(by), margins=True)
            expected = served.figures(slots, by, of_all=basis == "law", weight=lambda r: BY_RANK[spec][r - 1])
            served.assert_agree(found, expected, by)
    score = {(user, item): value for user, item, value in candidates().rows()}
    plain, fair = (
        {
            user: sum(
                weight * score[user, item] for weight, item in zip(BY_RANK[spec], items[:4], strict=False)
            )
            for user, items in lists_of(db, run).items()
        }
        for run in ("plain", "fair")
    )
    losses = {user: plain[user] - fair[user] for user in plain}
    assert max(losses.values()) > 0
    assert dict(db._store.rows("select user_id, score_loss from user_loss")) == pytest.approx(losses)
    assert db._store.rows("select mean_loss, worst_loss from loss_summary")[0] == pytest.approx(
        (np.mean([losses[user] * relative[user] for user in losses]), max(losses.values()))
    )


def test_whole_number_weights_give_the_shares_of_repeating_each_user(db):
    traffic = as_frame({user: user % 7 for user in range(100, 140)})
    copies = traffic.select("user_id", copy=pl.int_ranges("weight")).explode("copy").drop_nulls()
    repeated = candidates().join(copies, on="user_id").with_columns(pl.col("user_id") + 1000 * pl.col("copy"))
    load(served.label(db), candidates(), "weighed", "geometric:0.8", traffic)
    load(db, repeated.drop("copy"), "repeated", "geometric:0.8")
    for view in (
        "* exclude (run) from disparity where",
        "scheme, group_name, rank, share from exposure_by_rank where share > 0 and",
        "* exclude (run, run_date, created_at) from disparity_history where segment is null and",
    ):
        found = [db.frame(f"select {view} run = '{run}' order by all") for run in ("weighed", "repeated")]
        assert found[0].height
        assert_frame_equal(*found, rel_tol=0, abs_tol=1e-12)


def test_ndcg_keeps_its_own_weights(db):
    load(served.label(db), candidates(), "plain")
    load(db, candidates(), "weighed", "geometric:0.3", as_frame({100: 50, 101: 1}))
    db.load_ratings(candidates().drop("score").gather_every(3), part="test")
    plain, weighed = db._store.rows("select ndcg, precision, recall from effectiveness")
    assert plain == weighed
    assert plain[0] > 0.1


def test_a_segment_without_weight_has_no_figures_and_is_refused(db):
    load(served.label(db), candidates(), "plain", traffic=as_frame({100: 0, 101: 1}))
    db.load_segments(pl.DataFrame({"user_id": [100], "segment": ["idle"]}), replace=True)
    with pytest.raises(GeofairError, match=r'no weight to 1 segment .first: "idle"'):
        db.measure(per_segment=True)


def test_recommend_takes_rank_weights(db):
    served.label(db).load_ratings(candidates().drop("score"))
    with pytest.raises(GeofairError, match="Pass k=2"):
        db.recommend("mostpop", k=3, rank_weights=[2, 1])
    db.recommend("mostpop", k=3, rank_weights=[2, 2, 2])
    found = db.measure("mostpop", scheme=["eu", "majority"], basis="items")
    assert found["scheme"].unique(maintain_order=True).to_list() == ["majority", "eu"]
    assert found["exposure"].to_list() == pytest.approx(found["visibility"].to_list())


@pytest.mark.parametrize(
    "spec",
    [
        "",
        "linear",
        "1,2",
        "1,0",
        "1,-1",
        "nan",
        "inf,1",
        "1e9",
        "geometric:0",
        "geometric:1.1",
        "geometric:0.5,1",
    ],
)
def test_rank_weights_that_mean_nothing_are_refused(spec):
    with pytest.raises(GeofairError, match="rank_weights="):
        weights(spec, 1)
