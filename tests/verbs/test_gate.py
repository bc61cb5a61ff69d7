import json
import math

import polars as pl
import pytest

from geofair_db import InputError
from tests.shop import CANDIDATES, COUNTRIES, EXPOSURE_GAP, LISTS, SECOND, VISIBILITY_GAP, larger, stock
from tests.stores import remembered

SEGMENTS = pl.DataFrame({"user_id": [1, 2, 3, 4], "segment": ["home", "home", "away", "away"]})


@pytest.fixture
def big(db):
    return stock_larger(db)


@remembered
def stock_larger(db):
    data = larger(users=200)
    db.load_countries(data["countries"])
    db.load_ratings(data["ratings"])
    db.load_segments(data["segments"])
    db.load_candidates(data["candidates"], run="plain")
    return db


def test_the_gate_turns_at_the_larger_gap(db):
    stock(db)
    assert VISIBILITY_GAP < 0.3 < EXPOSURE_GAP
    assert db.gate("plain", tolerance=EXPOSURE_GAP)
    assert not db.gate("plain", tolerance=EXPOSURE_GAP - 1e-9)
    assert db.gate("plain", tolerance=0).largest_gap == pytest.approx(EXPOSURE_GAP)


def test_one_gap_is_checked_on_request(db):
    assert stock(db).gate("plain", tolerance=VISIBILITY_GAP, only="visibility")
    assert not db.gate("plain", tolerance=VISIBILITY_GAP - 1e-9, only="visibility")
    assert not db.gate("plain", tolerance=0.3, only="exposure")


def test_a_run_of_the_first_pass_alone_has_both_gaps_checked(big):
    big.rerank("plain", into="half", passes="visibility")
    assert not big.gate("half", tolerance=0.005)
    assert big.gate("half", tolerance=0.005, only="visibility")


def test_the_gate_defaults_to_what_the_run_was_made_for(big):
    big.rerank("plain", into="fair", scheme="continent", basis="ratings", per_segment=True)
    made, plain = big.gate("fair", tolerance=0.005), big.gate("plain", tolerance=0.005)
    assert (made.passed, made.scheme, made.basis, made.per_segment) == (True, "continent", "ratings", True)
    assert set(made.groups["segment"]) == {"north", "south"}
    assert (plain.passed, plain.scheme, plain.basis, plain.per_segment) == (False, "majority", "items", False)
    other = big.gate("fair", tolerance=0.005, scheme="majority", basis="items", per_segment=False)
    assert other.groups.select("segment", "group_name").rows() == [(None, "US"), (None, "rest")]


def test_one_segment_can_fail_while_all_users_together_pass(db):
    stock(db).load_segments(SEGMENTS)  # "home" sees only American items, "away" sees half.
    assert db.gate("plain", tolerance=0.4)
    verdict = db.gate("plain", tolerance=0.4, per_segment=True)
    assert not verdict
    assert set(verdict.groups.filter(~pl.col("passed"))["segment"]) == {"home"}
    assert db.gate("plain", tolerance=0.4, segment="away")


def test_a_floor_is_failed_only_from_below(db):
    stock(db)
    for basis, floor in (("low", 0.1), ("high", 0.3)):
        db.load_targets(
            pl.DataFrame({"group_name": ["rest"], "min_share": [floor]}), scheme="majority", basis=basis
        )
    assert db.gate("plain", tolerance=0, basis="low")
    assert db.gate("plain", tolerance=0, basis="high").largest_gap == pytest.approx(EXPOSURE_GAP - 0.2)


def test_a_segment_without_a_target_figure_is_not_passed(db):
    stock(db).load_segments(SEGMENTS)
    db.load_ratings(pl.DataFrame({"user_id": [1, 1, 2, 2], "item_id": [1, 2, 3, 4]}))
    with pytest.raises(InputError, match=r'no figure for 2 groups .*segment "away"'):
        db.gate("plain", tolerance=1, basis="ratings", per_segment=True)


def test_a_market_that_is_missing_from_the_lists_is_not_passed(db):
    stock(db).load_segments(SEGMENTS)
    floors = pl.DataFrame({"group_name": "rest", "min_share": 0.2, "segment": ["home", "away"]})
    db.load_targets(floors, scheme="majority", basis="law")
    db.load_candidates(CANDIDATES.filter(pl.col("user_id") > 2), run="partial", k=2)
    with pytest.raises(InputError, match='no lists in 1 segment: "home"'):
        db.gate("partial", tolerance=0, basis="law", per_segment=True)
    assert db.gate("partial", tolerance=0, basis="law", segment=["away"])
    with pytest.raises(InputError, match="no lists in 1 segment"):
        db.gate("plain", tolerance=1, segment="abroad")


def test_too_few_labels_are_not_passed(db):
    db.load_countries(COUNTRIES.with_columns(country=pl.Series([None, None, "FR", "US"])))
    db.load_candidates(CANDIDATES, run="plain", k=2)
    db.load_segments(SEGMENTS)
    with pytest.raises(InputError, match=r"Only 25\.0% of the top-2 slots"):
        db.gate("plain", tolerance=1)
    assert db.gate("plain", tolerance=0, allow_unlabelled=True)
    with pytest.raises(InputError, match=r'In segment "home": Only 0\.0%'):
        db.gate("plain", tolerance=1, per_segment=True, allow_unlabelled=True)


def test_over_a_tenth_of_unlabelled_slots_cannot_be_checked(db):
    db.load_countries(COUNTRIES.with_columns(country=pl.Series(["US", "US", "FR", None])))
    db.load_candidates(CANDIDATES, run="plain", k=2)  # Item 4 has 1 of the 8 slots.
    for options in ({}, {"max_unlabelled": 0.124}):
        with pytest.raises(InputError, match=r"Only 87\.5% of .* raise max_unlabelled="):
            db.gate("plain", tolerance=1, **options)
    verdict = db.gate("plain", tolerance=1, max_unlabelled=0.125)
    assert verdict and "4 users. Slots without a label: 12.5%." in str(verdict)
    assert [json.loads(verdict.to_json())[key] for key in ("users", "unlabelled")] == [4, 0.125]
    with pytest.raises(InputError, match="Leave one out"):
        db.gate("plain", tolerance=1, max_unlabelled=0.2, allow_unlabelled=True)


def test_too_few_users_fail(db):
    stock(db).load_segments(SEGMENTS)
    assert db.gate("plain", tolerance=1, min_users=4)
    assert "4 users: fewer than the 5 required" in str(verdict := db.gate("plain", tolerance=1, min_users=5))
    assert not verdict
    assert db.gate("plain", tolerance=1, segment="away").users == 2
    for wrong in (-1, 2.5, True):
        with pytest.raises(InputError, match="min_users= must be a whole number"):
            db.gate("plain", tolerance=1, min_users=wrong)


def test_a_log_has_the_users_of_its_period(db):
    log = pl.DataFrame(
        {
            "timestamp": ["2026-03-01", "2026-03-02", "2026-03-02"],
            "user_id": [1, 2, 2],
            "item_id": [1, 2, 3],
            "rank": 1,
        }
    )
    stock(db).load_log(log, run="served")
    assert [db.gate("served", tolerance=1, since=day).users for day in ("2026-03-01", "2026-03-02")] == [2, 1]
    db.load_log(log.drop("user_id"), run="anonymous")
    assert "The log names no users" in str(db.gate("anonymous", tolerance=1))
    with pytest.raises(InputError, match="has no user ids, so min_users= cannot be checked"):
        db.gate("anonymous", tolerance=1, min_users=1)


def test_the_worst_user_s_loss_can_be_limited(db):
    stock(db).rerank("plain", into="fair")
    score = {(user, item): value for user, item, value in CANDIDATES.rows()}

    def worth(user, items):
        return score[user, items[0]] + SECOND * score[user, items[1]]

    worst = max(
        1 - worth(user, [item for (item,) in db._store.rows(TOP, [user])]) / worth(user, LISTS[user])
        for user in LISTS
    )
    assert worst > 0.05
    assert db.gate("fair", tolerance=1, max_user_loss=worst + 1e-9).worst_user_loss == pytest.approx(worst)
    assert db.gate("fair", tolerance=1, max_user_loss=worst + 1e-9)
    assert not db.gate("fair", tolerance=1, max_user_loss=worst - 1e-9)
    with pytest.raises(InputError, match="not made by rerank"):
        db.gate("plain", tolerance=1, max_user_loss=1)


def test_the_fall_in_ndcg_can_be_limited(db):
    stock(db).rerank("plain", into="fair")
    with pytest.raises(InputError, match="no test ratings"):
        db.gate("fair", tolerance=1, max_ndcg_drop=1)
    shown = {user: [item for (item,) in db._store.rows(TOP, [user])] for user in (1, 2)}
    db.load_ratings(pl.DataFrame({"user_id": [1, 1, 2, 2], "item_id": [1, 2, 1, 2]}), part="test")
    # Users 1 and 2 had a perfect list.
    gains = [
        weight
        for items in shown.values()
        for item, weight in zip(items, (1, SECOND), strict=True)
        if item < 3
    ]
    fall = 1 - sum(gains) / (2 + 2 * SECOND)
    assert fall > 0.3
    assert db.gate("fair", tolerance=1, max_ndcg_drop=fall + 1e-9)
    verdict = db.gate("fair", tolerance=1, max_ndcg_drop=fall - 1e-9)
    assert not verdict
    assert json.loads(verdict.to_json())["ndcg"]["change"] == pytest.approx(-fall)
    with pytest.raises(InputError, match="not made by rerank"):
        db.gate("plain", tolerance=1, max_ndcg_drop=1)


TOP = "select item_id from top_k where run = 'fair' and user_id = ? order by rank"


@pytest.mark.parametrize("limit", [math.nan, math.inf, -0.01, 5, "0.01", True])
def test_a_limit_that_could_not_fail_or_pass_is_refused(db, limit):
    with pytest.raises(InputError, match="tolerance= must be a number from 0 to 1"):
        stock(db).gate("plain", tolerance=limit)
    with pytest.raises(InputError, match="max_ndcg_drop= must be a number from 0 to 1"):
        db.gate("plain", tolerance=1, max_ndcg_drop=limit)


def test_exit_codes_tell_failed_from_unchecked(geofair, path):
    assert geofair("gate", path, "plain", "--tolerance", 0.4)[0] == 0
    code, out, _ = geofair("gate", path, "plain", "--tolerance", 0.1)
    assert (code, out[:7]) == (1, "FAILED:")
    code, out, _ = geofair("gate", path, "plain", "--tolerance", 0.1, "--format", "json")
    assert (code, json.loads(out)["passed"]) == (1, False)
    assert [row["disparate_visibility"] for row in json.loads(out)["groups"]] == [0.25, -0.25]
    for wrong in (
        ["nothing"],
        ["plain", "--scheme", "x"],
        ["plain", "--basis", "ratings"],
        ["plain", "--per-segment"],
    ):
        assert geofair("gate", path, *wrong, "--tolerance", 1)[:2] == (2, "")


def test_a_basis_of_ones_own_brings_its_scheme(big):
    big.load_targets(
        pl.DataFrame({"group_name": ["Europe"], "min_share": 0.1}), scheme="continent", basis="h"
    )
    assert big.gate("plain", tolerance=0.1, basis="h").scheme == "continent"
    big.rerank("plain", into="fair", basis="h")
    big.load_targets(pl.DataFrame({"group_name": ["rest"], "min_share": 0.1}), scheme="majority", basis="h")
    assert big.gate("fair", tolerance=0.1, basis="h").scheme == "continent, majority"
    assert big.gate("fair", tolerance=0.1).scheme == "continent"
    assert set(big.gate("plain", tolerance=0.1, basis="h").groups["scheme"]) == {"continent", "majority"}
    assert big.gate("plain", tolerance=0.1, basis="h", scheme="majority").scheme == "majority"
