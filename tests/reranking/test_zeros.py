"""If no score is negative, a candidate at exactly 0 keeps its place in a plain list, and enters no other."""

import itertools
import json
import math
import random

import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError, Prices
from geofair_db.solver import ties
from geofair_db.warehouse.stored_rows import TEXT_COLUMNS, ZERO_RULE
from tests.cases import Case, generate, lists_of
from tests.reranking.probabilities import (
    SCORE,
    as_lists,
    as_probabilities,
    assert_all_paths_agree,
    exported,
    rescored,
    selected,
    served,
    with_zeros,
)

NAMED = "exactly 0 are never promoted, unless --min-score is 0"


def zeros_moved(case, lists):
    """Count the users whose list has other zeros than their plain list, or has them at other ranks."""
    moved = 0
    for user, pairs in case.ranked().items():
        zeros = {item for item, score in pairs if score == 0}
        before = [(rank, item) for rank, (item, _) in enumerate(pairs[: len(lists[user])]) if item in zeros]
        moved += before != [(rank, item) for rank, item in enumerate(lists[user]) if item in zeros]
    return moved


def hidden_case(seed=1, **shape):
    return with_zeros(as_probabilities(generate(seed, 150, bias=1.2, **shape)), seed)


@pytest.mark.parametrize("seed", range(9))
def test_no_path_moves_a_zero(db, seed, tmp_path):
    pick = random.Random(seed).choice
    case = hidden_case(seed, depth=100, countries=3, coproduced=0.2, scores=pick(["normal", "halves"]))
    options = {
        "scheme": "country",
        "loss": ["score", "relative", "log-odds"][seed % 3],
        "protect_top": pick([0, 0, 2]),
        "max_changes": pick([None, None, 5]),
        "passes": pick(["both", "both", "visibility"]),
    }
    made = case.load(db).rerank("plain", into="fair", certify=True, **options)
    assert made.lists_changed > 20 and made.zeros_held and "exactly 0" in str(made)
    # Below a protected top, no order may give the exposure, with or without zeros.
    assert options["protect_top"] or not made.misses()
    assert 0 < made.loss_bound <= made.fitted_loss * (1 + 1e-9)
    assert zeros_moved(case, lists_of(db, "fair")) == 0
    # The zeros in the plain lists count in the shares like any other item.
    measured = db.measure("fair", scheme="country", basis="items").join(made.outcomes, on="group_name")
    assert measured["exposure"].to_list() == pytest.approx(measured["exposure_right"].to_list())
    assert_all_paths_agree(db, case, tmp_path, **options)


def test_a_dense_matrix_of_scores_keeps_its_zeros_too():
    rng = np.random.default_rng(0)
    is_french = np.arange(200) % 2 == 1
    scores = rng.random((60, 200)) * np.where(is_french, 0.5, 1) * rng.random((60, 1))
    scores[rng.random(scores.shape) < np.where(is_french, 0.94, 0.6)] = 0
    countries = pl.DataFrame({"item_id": range(200), "country": np.where(is_french, "FR", "US")})
    for min_score, has_zeros in ((None, False), (0, True)):
        made = geofair_db.repair(scores.astype(np.float32), countries, min_score=min_score)
        assert not made.misses()
        assert (np.take_along_axis(scores, made.lists, axis=1) == 0).any() == has_zeros


@pytest.mark.parametrize("seed", range(5))
def test_the_certificate_bounds_all_lists_that_leave_the_zeros_alone(db, seed):
    """Five users have four candidates each. All lists of two are tried."""
    rng = np.random.default_rng(seed)
    scores = rng.random((5, 4)) * [1, 1, 0.6, 0.6]
    scores[0, [0, 1, 2]] = scores[1, [1, 2, 3]] = scores[2, 3] = 0
    rows = [(user, item, scores[user, item]) for user in range(5) for item in range(4)]
    case = Case(
        {0: ["US"], 1: ["US"], 2: ["FR"], 3: ["FR"]},
        pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row"),
    )
    case.load(db, k=2).load_targets(
        pl.DataFrame({"group_name": ["FR"], "min_share": 0.6}), scheme="country", basis="law"
    )
    made = db.rerank("plain", dry_run=True, basis="law", certify=True)
    weights = [1, 1 / math.log2(3)]
    allowed = []
    for pairs in case.ranked().values():
        allowed.append(
            [pairs[:2]]
            if pairs[1][1] == 0
            else [list(two) for two in itertools.permutations(pairs, 2) if all(score > 0 for _, score in two)]
        )
    best = -math.inf
    for lists in itertools.product(*allowed):
        slots = [(weight, *pair) for two in lists for weight, pair in zip(weights, two, strict=True)]
        french = [weight for weight, item, _ in slots if item >= 2]
        if len(french) >= 6 and sum(french) >= 0.6 * 5 * sum(weights) - 1e-9:
            best = max(best, sum(weight * score for weight, _, score in slots))
    least_loss = made.plain_score - best
    assert not made.misses() and 0 < made.loss_bound <= least_loss + 1e-9 <= made.score_loss + 2e-9


def test_the_bound_stays_tight_with_zeros_in_the_plain_lists(db):
    made = hidden_case().load(db).rerank("plain", dry_run=True, loss="log-odds", certify=True)
    assert made.loss_bound <= made.fitted_loss <= 1.02 * made.loss_bound


def test_a_least_score_of_zero_turns_the_rule_off(db, tmp_path):
    case = hidden_case()
    case.load(db).load_candidates(case.candidates, run="plain", replace=True, order="score", min_score=0)
    made = db.rerank("plain", into="fair")
    assert not made.zeros_held and not db.prices("fair").holds_zeros
    assert zeros_moved(case, lists_of(db, "fair")) > 5
    assert_all_paths_agree(db, case, tmp_path, min_score=0)


@pytest.mark.parametrize(("score", "holds"), [(-0.001, False), (-1e9, True)])
def test_one_negative_score_turns_the_rule_off_unless_it_is_a_mask(db, score, holds):
    case = rescored(hidden_case(), pl.when(pl.int_range(pl.len()) == 77).then(score).otherwise(SCORE))
    case.load(db).rerank("plain", into="fair")
    assert db.prices("fair").holds_zeros == holds
    assert (zeros_moved(case, lists_of(db, "fair")) == 0) == holds
    assert as_lists(geofair_db.repair(case.candidates, db, order="score").lists) == lists_of(db, "fair")


def test_prices_from_a_day_without_zeros_hold_those_of_the_next(db, tmp_path):
    today = as_probabilities(generate(1, 150, bias=1.2))
    assert not today.load(db).rerank("plain", into="fair").zeros_held
    tomorrow = rescored(
        today, pl.when(SCORE.rank(descending=True).over("user_id") > 14).then(0.0).otherwise(SCORE)
    )
    db.load_candidates(tomorrow.candidates, run="tomorrow")
    assert db.rerank("tomorrow", into="next", prices_from="fair").zeros_held
    lists = lists_of(db, "next")
    assert zeros_moved(tomorrow, lists) == 0
    table = exported(db, tmp_path)
    assert served(db.prices("fair"), tomorrow) == selected(db, tomorrow) == lists
    assert selected(db, tomorrow, table) == lists
    # Only a run that had zeros stops the queries of earlier releases.
    assert ZERO_RULE not in table["name"] and ZERO_RULE in exported(db, tmp_path, "next")["name"]


def test_zeros_among_negative_scores_come_last_in_serving_and_in_sql(db):
    as_probabilities(generate(1, 150, bias=1.2)).load(db).rerank("plain", into="fair")
    mixed = rescored(generate(1, 150, bias=1.2), (SCORE - 2).round(1) / 10)
    lists = served(db.prices("fair"), mixed)
    assert selected(db, mixed) == lists
    assert all(dict(pairs)[item] != 0 for user, pairs in mixed.ranked().items() for item in lists[user])
    db.load_candidates(mixed.candidates, run="mixed", order="score")
    with pytest.raises(InputError, match="both zeros and negative scores"):
        db.rerank("mixed", dry_run=True, prices_from="fair")


def test_older_prices_give_their_old_lists(db, tmp_path):
    """Prices from before the rule are those without it, less the field or the row that says so."""
    case = hidden_case()
    case.load(db).rerank("plain", into="fair")
    db.load_candidates(case.candidates, run="free", order="score", min_score=0)
    db.rerank("free", into="old")
    old_lists = lists_of(db, "old")
    values = json.loads(db.prices("old").to_json()) | {"format": 2, "min_score": None}
    del values["holds_zeros"]
    assert served(Prices.from_json(json.dumps(values)), case) == old_lists

    table = exported(db, tmp_path, "old")
    is_new = pl.col("name").eq_missing("holds_zeros")
    row_text = table.filter(is_new).select(pl.concat_str("run", *TEXT_COLUMNS, ignore_nulls=True)).item()
    checksum_change = pl.when(kind="checksum").then(ties.text_hashes([row_text])[0]).otherwise(0)
    old_table = table.filter(~is_new).with_columns(pl.col("number") - checksum_change)
    assert selected(db, case, old_table, run="fair") == old_lists
    db.rerank("plain", into="again", prices_from="old")
    assert lists_of(db, "again") == old_lists != lists_of(db, "fair")


@pytest.mark.parametrize(("share_hidden", "loss"), [(0.97, "score"), (0.97, "log-odds"), (1, "score")])
def test_the_rule_is_named_when_it_puts_a_target_out_of_reach(db, share_hidden, loss):
    case = as_probabilities(generate(1, 100, depth=150))
    british = [item for item, own in case.countries.items() if own == ["GB"]]
    draws = pl.Series(np.random.default_rng(0).random(case.candidates.height))
    is_hidden = pl.col("item_id").is_in(british) & (pl.lit(draws) < share_hidden)
    case = rescored(case, pl.when(is_hidden).then(0.0).otherwise(SCORE))
    for made in (
        case.load(db).rerank("plain", dry_run=True, loss=loss),
        geofair_db.repair(case.candidates, db, loss=loss),
    ):
        [miss] = made.misses()
        assert miss.startswith('Out of reach: "rest"') and NAMED in miss
        shown = case.candidates.filter(pl.col("item_id").is_in(british), SCORE > 0).height
        assert made.outcomes.filter(group_name="rest")["visibility"].item() == pytest.approx(shown / 1000)
    assert not geofair_db.repair(case.candidates, db, loss=loss, min_score=0).misses()


def test_the_rule_is_not_named_when_the_zeros_would_not_help(db):
    case = as_probabilities(generate(1, 100, depth=150))
    is_british = pl.col("item_id").is_in([item for item, own in case.countries.items() if own == ["GB"]])
    case.candidates = case.candidates.filter(~is_british | (pl.int_range(pl.len()) % 40 == 0))
    case = rescored(case, pl.when(~is_british, pl.col("item_id") % 2 == 0).then(0.0).otherwise(SCORE))
    made = case.load(db).rerank("plain", dry_run=True)
    [miss] = made.misses()
    assert made.zeros_held and miss.startswith("Out of reach") and NAMED not in miss


def test_a_shortfall_of_exposure_is_proved_when_only_held_zeros_could_rise(db):
    """Each user has two American items, and then two French ones at 0. Slots are on target as they are."""
    rows = [(user, item, max(0, 2 - item) * (1 + user / 10)) for user in range(20) for item in range(4)]
    countries = {0: ["US"], 1: ["US"], 2: ["FR"], 3: ["FR"]}
    Case(countries, pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row")).load(db, k=4)
    made = db.rerank("plain", dry_run=True, scheme="country")
    french = made.outcomes.filter(group_name="FR").row(0, named=True)
    assert made.lists_changed == 0 and french["status"] == "out_of_reach"
    assert "no more exposure" in french["reason"] and NAMED in french["reason"]


def test_the_zeros_of_our_own_models_are_honest(db):
    """Nobody who saw an American film saw a French one, so those score 0 for the users 0 to 3."""
    pytest.importorskip("implicit", exc_type=ImportError)
    seen = {0: [1, 2], 1: [2, 3], 2: [3, 4], 3: [4, 1], 4: [5, 6], 5: [6, 7]}
    db.load_countries(pl.DataFrame({"item_id": range(1, 8), "country": ["US"] * 4 + ["FR"] * 3}))
    db.load_ratings(pl.DataFrame({"user_id": list(seen), "item_id": list(seen.values())}))
    db.load_targets(pl.DataFrame({"group_name": "FR", "min_share": 0.8}), scheme="country", basis="quota")
    db.recommend("itemknn", k=1, popularity_weight=0)
    repaired = db.rerank("itemknn", into="fair", basis="quota", strict=True)
    assert not repaired.zeros_held and not db.prices("fair").holds_zeros
    assert (db.lists("fair")["item_id"] >= 5).sum() == 5
