"""The loss `log-odds`: the lists of the logits, on every path, and advice where the default hurts."""

import json
import math
import random
import warnings

import duckdb
import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from geofair_db.solver.log_odds import log_odds
from tests.cases import generate, lists_of
from tests.reranking.probabilities import (
    SCORE,
    as_probabilities,
    assert_all_paths_agree,
    exported,
    labels_of,
    rescored,
    selected,
    served,
    with_zeros,
)
from tests.reranking.test_stored_prices import ported


def test_the_log_odds_are_finite_and_keep_the_order():
    near_a_tenth = 0.1 + np.arange(-50, 50) * np.spacing(0.1)
    scores = np.array([0, 5e-324, 1e-200, 1e-9, *near_a_tenth, 0.5, 1 - 1e-9, np.nextafter(1, 0), 1])
    found = log_odds(scores)
    assert np.isfinite(found).all() and (np.diff(found) >= 0).all()
    assert found[2:-1] == pytest.approx([math.log(p) - math.log1p(-p) for p in scores[2:-1]], abs=1e-10)


@pytest.mark.parametrize("scores", ["normal", "halves"])
def test_sigmoids_get_the_lists_and_the_loss_of_their_logits(db, scores):
    # With 400 candidates a user, the fit must read below both the first ranks and the near ones.
    logits = generate(3, users=120, depth=400, countries=3, bias=2.5, scores=scores)
    logits = rescored(logits, (SCORE * 1024).round() / 1024)
    logits.load(db)
    db.load_candidates(as_probabilities(logits).candidates, run="sigmoids", order="score")
    of_logits = db.rerank("plain", into="fair", certify=True)
    of_sigmoids = db.rerank("sigmoids", into="odds", loss="log-odds", certify=True)
    assert lists_of(db, "odds") == lists_of(db, "fair")
    assert db.con.sql("select max(parent_rank) from geofair_top").fetchall()[0][0] > 64
    assert of_sigmoids.fitted_loss == pytest.approx(of_logits.score_loss)
    assert of_sigmoids.loss_bound == pytest.approx(of_logits.loss_bound)
    assert f"Loss of log-odds {of_logits.score_loss:.6g}." in str(of_sigmoids)
    steps = [db.frontier("plain", steps=3), db.frontier("sigmoids", steps=3, loss="log-odds")]
    assert steps[0]["lists_changed"].to_list() == steps[1]["lists_changed"].to_list()


def test_the_score_loss_stays_in_the_models_units(db):
    case = as_probabilities(generate(1))
    made = case.load(db).rerank("plain", into="fair", loss="log-odds")
    lists = lists_of(db, "fair")
    loss = 0
    for user, pairs in case.ranked().items():
        for rank, item in enumerate(lists[user], 1):
            loss += (pairs[rank - 1][1] - dict(pairs)[item]) / math.log2(rank + 1)
    assert made.score_loss == pytest.approx(loss)


def hard_case(seed):
    """Return probabilities with ties, ones or a long tail, and options for them."""
    pick = random.Random(seed).choice
    scores = ["normal", "halves", "stars"][seed % 3]
    case = generate(seed, 120, depth=90, countries=3, coproduced=0.2, bias=1.2, scores=scores, short=0.1)
    case = as_probabilities(rescored(case, SCORE * pick([1, 1, 8])))
    case = rescored(case, pick([SCORE, SCORE.round(2), pl.when(SCORE > 0.9).then(1.0).otherwise(SCORE)]))
    options = {"scheme": "country", "protect_top": pick([0, 0, 2]), "max_changes": pick([None, None, 3])}
    return with_zeros(case, seed) if seed % 2 else case, options | {"loss": "log-odds"}


@pytest.mark.parametrize("seed", range(6))
def test_every_path_gives_the_same_lists(db, seed, tmp_path):
    case, options = hard_case(seed)
    made = case.load(db).rerank("plain", into="fair", certify=True, **options)
    assert made.lists_changed > 20 and made.loss_bound <= made.fitted_loss * (1 + 1e-9)
    assert_all_paths_agree(db, case, tmp_path, **options)


@pytest.mark.parametrize("seed", range(6))
def test_a_logarithm_that_is_off_in_its_last_bits_changes_no_list(db, seed, monkeypatch):
    case, options = hard_case(seed)
    case.load(db).rerank("plain", into="fair", **options)
    prices = json.loads(db.prices("fair").to_json())
    exact = math.log
    monkeypatch.setattr(math, "log", lambda x: exact(x) + (hash(x) % 5 - 2) * math.ulp(exact(x)))
    lists = lists_of(db, "fair")
    for user, pairs in case.ranked().items():
        assert ported(prices, user, *zip(*pairs, strict=True), None) == list(map(str, lists[user]))


@pytest.mark.parametrize("min_score", [None, 0])
def test_the_examples_are_probabilities_with_zeros_and_ones(db, min_score):
    case = as_probabilities(generate(2, countries=3))
    case.load(db).load_candidates(case.candidates, run="plain", replace=True, min_score=min_score)
    db.rerank("plain", into="fair", loss="log-odds")
    with warnings.catch_warnings(action="error"):
        prices = json.loads(db.prices("fair", examples=100).to_json())
    expected = [example.pop("list") for example in prices["examples"]]
    assert {0, 1} <= {score for example in prices["examples"] for score in example["scores"]}
    assert [ported(prices, **example) for example in prices["examples"]] == expected
    for mistake in ({"loss": "score"}, {"holds_zeros": False})[: 1 + prices["holds_zeros"]]:
        assert [ported(prices | mistake, **example) for example in prices["examples"]] != expected


@pytest.mark.parametrize("wrong", [1.0000001, -1e-9])
def test_every_path_refuses_one_score_that_is_no_probability(db, wrong, tmp_path):
    """The negative one is its user's last candidate, so it could reach no list."""
    case = as_probabilities(generate(1))
    case.load(db).rerank("plain", into="fair", loss="log-odds")
    broken = rescored(case, pl.when(pl.int_range(pl.len()) == 77).then(wrong).otherwise(SCORE))
    db.load_candidates(broken.candidates, run="broken")
    by_user = broken.candidates.sort("user_id")
    arrays = tuple(by_user[name].to_numpy().reshape(300, -1) for name in ("item_id", "score"))
    for use in (
        lambda: db.rerank("broken", dry_run=True, loss="log-odds"),
        lambda: db.rerank("broken", dry_run=True, prices_from="fair"),
        lambda: db.frontier("broken", loss="log-odds"),
        lambda: geofair_db.rerank(broken.candidates, db, loss="log-odds"),
        lambda: geofair_db.rerank(arrays, db, loss="log-odds", order="score"),
        lambda: served(db.prices("fair"), broken),
    ):
        with pytest.raises(InputError, match="scores between 0 and 1"):
            use()
    for prices in (None, exported(db, tmp_path)):
        with pytest.raises(duckdb.Error, match="has a score that is not between 0 and 1"):
            selected(db, broken, prices)


def test_masks_are_not_refused_and_ranks_are(db):
    case = as_probabilities(generate(1))
    case = rescored(case, pl.when(pl.col("item_id") % 5 == 0).then(-1e9).otherwise(SCORE))
    assert not case.load(db).rerank("plain", into="fair", loss="log-odds").misses()
    assert served(db.prices("fair"), case) == selected(db, case) == lists_of(db, "fair")
    with pytest.raises(InputError, match="is re-ranked by its ranks"):
        db.rerank("plain", dry_run=True, loss="log-odds", order="rank")


def test_log_odds_are_recommended_where_the_default_falls_hard_on_a_user(db):
    case = as_probabilities(generate(1, bias=1.5))
    made = case.load(db).rerank("plain", into="fair")
    assert made.worst_relative_loss > 1 / 3 and not made.misses()
    assert "--loss log-odds" in made.recommendation and made.recommendation in str(made)
    assert f"{made.worst_relative_loss:.0%}" in made.recommendation
    with pytest.warns(UserWarning, match='try loss="log-odds".*pass loss="score"') as caught:
        geofair_db.rerank(case.candidates, labels_of(case))
    assert [warning.filename for warning in caught] == [__file__]
    assert db.rerank("plain", dry_run=True, strict=True).recommendation


def test_nothing_is_recommended_unless_all_three_conditions_hold(db):
    case = as_probabilities(generate(1, bias=1.5))
    case.load(db).rerank("plain", into="fair")
    for named in ({"loss": "score"}, {"prices_from": "fair"}, {"order": "rank"}):
        assert db.rerank("plain", dry_run=True, **named).recommendation is None
    one_row = pl.int_range(pl.len()) == 77
    for score, is_heavy in [
        (pl.when(one_row).then(1.01).otherwise(SCORE), True),
        (pl.when(one_row).then(-0.01).otherwise(SCORE), True),
        (0.8 + SCORE / 10, False),
    ]:
        made = geofair_db.repair(rescored(case, score).candidates, db)
        assert (made.worst_relative_loss > 1 / 3) == is_heavy and made.recommendation is None
