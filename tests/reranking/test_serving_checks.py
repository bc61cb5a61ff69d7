"""Serving reads ids as a load does, and speaks up when its prices do not suit a request."""

import json
import lzma
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError, Prices
from geofair_db.ingest.columns.cells import as_ids
from geofair_db.reranking import request_ids
from tests.cases import lists_of

# A warning that a test does not expect is a false alarm.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

USERS, ITEMS = 300, 100
IDS = np.arange(ITEMS)
COUNTRIES = pl.DataFrame({"item_id": IDS, "country": np.where(IDS < 30, "FR", "US")})


def logits(seed, users=USERS):
    return np.random.default_rng(seed).normal(size=(users, ITEMS)) + 0.8 * (IDS >= 30)


def user_offsets(scores):
    return scores + np.random.default_rng(len(scores)).normal(size=(len(scores), 1))


def sigmoid(scores):
    return 1 / (1 + np.exp(-scores))


def frame(scores, items=IDS):
    users = np.arange(len(scores))
    return pl.DataFrame(
        {"user_id": users.repeat(ITEMS), "item_id": np.tile(items, len(users)), "score": scores.ravel()}
    )


def fit(db, scores, countries=COUNTRIES, **options):
    db.load_countries(countries)
    db.load_candidates(frame(scores), run="plain", order="score")
    db.rerank("plain", into="fair", **options)
    return saved(db, "fair")


def saved(db, run):
    return Prices.from_json(db.prices(run).to_json())


def refused_share(prices, scores):
    refused = 0
    for user, own in enumerate(scores):
        try:
            prices.rerank(user, IDS, own, strict=True)
        except InputError as error:
            assert "outside the range" in str(error)
            refused += 1
    return refused / len(scores)


@pytest.fixture(scope="module")
def tied():
    """Prices under which the user's id matters too, with the scores and the batch's lists."""
    scores = logits(0).round()
    with geofair_db.connect(":memory:") as db:
        prices = fit(db, scores)
        assert prices.tie_width[""] > 0
        return prices, scores, lists_of(db, "fair")


@pytest.mark.parametrize(
    ("as_user", "as_items"),
    [
        (float, lambda ids: ids * 1.0),
        (np.float32, lambda ids: ids.astype(np.float32)),
        (np.int32, list),
        (lambda user: f" {user}", lambda ids: [f"{item} " for item in ids]),
        (lambda user: Decimal(f"{user}.00"), lambda ids: [Decimal(f"{item}.000") for item in ids]),
        (lambda user: b"%d" % user, lambda ids: [b"%d" % item for item in ids]),
        (int, lambda ids: pl.Series(ids, dtype=pl.Float64)),
        (int, lambda ids: pd.Series(ids, index=ids[::-1])),
        (int, lambda ids: range(len(ids))),
    ],
)
def test_ids_in_any_form_give_the_batchs_lists(tied, as_user, as_items):
    prices, scores, lists = tied
    for user in range(60):
        served = prices.rerank(as_user(user), as_items(IDS), scores[user], strict=True)
        assert [int(item) for item in served] == lists[user]


@pytest.mark.parametrize(
    "ids",
    [
        [7, -8],
        [7.0, -0.5, 1e15],
        ["007", "7", "7.0", " é\t"],
        [Decimal("7.00"), Decimal("7.50"), Decimal("100.00")],
        [True, False],
        [b"abc ", b"12"],
        [uuid.UUID(int=1).bytes, uuid.UUID(int=2**127).bytes],
    ],
)
def test_an_id_has_the_text_that_a_load_gives_it(ids):
    assert request_ids.as_texts(ids) == as_ids(pl.Series(ids)).cast(pl.String).to_list()


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ([1, 2.0**53], "too large to be exact"),
        (np.array([1, 2**24 + 1], np.float32), "too large to be exact"),
        ([1, None], "no item id"),
        ([1, float("nan")], "no item id"),
        (["1", " "], "no item id"),
        ([1, 1.0], "twice"),
        ([[1], [2]], "list or an object"),
        (np.array([[1, 2]]), "one dimension"),
    ],
)
def test_ids_that_a_load_refuses_are_refused(tied, items, cause):
    with pytest.raises(InputError, match=cause):
        tied[0].rerank(1, items, [0.9, 0.5])


def test_masked_padding_needs_no_id(tied):
    assert tied[0].rerank(1, [40, None, None], [0.9, -np.inf, -np.inf]) == [40]


def test_text_ids_follow_the_integers_among_equal_scores(tied):
    prices = replace(tied[0], both_passes=False)
    items = ["promo", "10", "9", "ad", str(2**70), "best"]
    assert prices.rerank(7, items, [1, 1, 1, 1, 1, 2]) == ["best", "9", "10", str(2**70), "ad", "promo"]


def test_many_unknown_items_bring_one_warning_or_an_error(tied):
    prices, scores = replace(tied[0]), tied[1][0]
    with pytest.warns(UserWarning, match='None of these 50 candidates.*"fair".*"1000".*"0"') as caught:
        served = [prices.rerank(user, IDS[:50] + 1000, scores[:50]) for user in range(3)]
    assert [warning.filename for warning in caught] == [__file__]
    assert [len(items) for items in served] == [10, 10, 10]
    with pytest.raises(InputError, match="None of these 100"):
        prices.rerank(1, IDS + 1000, scores, strict=True)
    assert len(prices.rerank(1, IDS[:49] + 1000, scores[:49], strict=True)) == 10
    assert len(prices.rerank(1, IDS + 99, scores, strict=True)) == 10


def test_the_runs_own_unlabelled_items_are_known(db):
    scores = logits(0) - 9 * (IDS >= 40)
    prices = fit(db, scores, COUNTRIES[:40])
    assert prices.unlabelled_items == sorted(map(str, range(40, 100)))
    assert len(prices.rerank(1, IDS[40:], scores[1, 40:], strict=True)) == 10
    db.load_countries(COUNTRIES.with_columns(pl.col("item_id") + 500), replace=True, allow_mismatch=True)
    with pytest.raises(InputError, match="None of these"):
        saved(db, "fair").rerank(1, IDS, scores[1], strict=True)


SHAPES = {
    "logits": lambda scores: scores,
    "logits around 0": lambda scores: user_offsets(scores) - 3,
    "logits around 100": lambda scores: scores + 100,
    "sigmoids": sigmoid,
    "click rates": lambda scores: sigmoid(user_offsets(scores) - 5),
    "softmax": lambda scores: np.exp(2 * scores) / np.exp(2 * scores).sum(axis=1, keepdims=True),
    "similarities": lambda scores: scores / 4,
    "stars": lambda scores: np.clip(user_offsets(scores) / 2 + 3, 1, 5),
    "counts": lambda scores: np.exp(user_offsets(scores)).round(),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_new_users_and_the_examples_raise_no_alarm(db, shape):
    prices = fit(db, SHAPES[shape](logits(0)), protect_top=len(shape) % 3)
    new_users = SHAPES[shape](logits(1, 500))
    assert prices.score_range is not None
    assert refused_share(prices, new_users) == 0
    for user, scores in enumerate(new_users[:100]):
        prices.rerank(user, IDS[:20], scores[:20], strict=True)
    for example in db.prices("fair", examples=70).examples:
        expected = example.pop("list")
        assert prices.rerank(**example, strict=True) == expected


@pytest.mark.parametrize(
    ("fitted", "served", "least_share"),
    [
        (SHAPES["logits"], sigmoid, 1),
        (sigmoid, SHAPES["logits"], 1),
        # Here 0 to 1 lies inside the logits' range, and some users' top ten lie between 0 and 1.
        (SHAPES["logits around 0"], lambda scores: sigmoid(user_offsets(scores) - 3), 0.5),
        (lambda scores: sigmoid(user_offsets(scores) - 3), SHAPES["logits around 0"], 0.5),
        (SHAPES["softmax"], lambda scores: scores - 9, 1),
        (SHAPES["stars"], sigmoid, 1),
        (SHAPES["counts"], sigmoid, 1),
        (SHAPES["logits"], lambda scores: scores * 100, 1),
        (SHAPES["logits"], lambda scores: scores / 1000, 1),
    ],
)
def test_scores_of_another_kind_are_caught(db, fitted, served, least_share):
    prices = fit(db, fitted(logits(0)))
    requests = served(logits(1))
    assert refused_share(prices, requests) >= least_share
    with pytest.warns(UserWarning, match="outside the range") as caught:
        lengths = {len(prices.rerank(user, IDS, scores)) for user, scores in enumerate(requests)}
    assert (len(caught), lengths) == (1, {10})


def documented_check(prices, scores):
    """The rule of docs/prices-format.md, with none of our code."""
    fit, ranked = prices["score_range"], sorted(scores, reverse=True)
    if len(ranked) < max(20, prices["k"]):
        return False
    best, worst = ranked[prices["protect_top"]], ranked[-1]
    spread, unit = best - ranked[prices["k"] - 1], fit["least_unit_spread"]
    if abs(best) > 10 * max(abs(fit["lowest"]), abs(fit["highest"])):
        return True
    if fit["lowest"] >= 0 and fit["highest"] <= 1:
        return best < -0.1 or best > 1.1
    if worst >= 0 and 0 < best < 1 and (unit is None or spread < unit / 2):
        return True
    return 0 < spread < fit["least_spread"] / 10


@pytest.mark.parametrize("shape", ["logits", "logits around 0", "click rates"])
def test_the_documented_rule_is_the_one_that_is_applied(db, shape):
    prices = fit(db, SHAPES[shape](logits(0)), protect_top=1)
    as_json, random, outcomes = json.loads(prices.to_json()), np.random.default_rng(0), []
    for _ in range(400):
        scores = random.random(random.integers(18, 30)) * 10 ** random.uniform(-2, 2) + random.uniform(-1, 1)
        try:
            prices.rerank(1, range(len(scores)), scores, strict=True)
            outcomes.append(False)
        except InputError:
            outcomes.append(True)
        assert outcomes[-1] == documented_check(as_json, scores.tolist())
    assert 40 < sum(outcomes) < 360


def test_the_json_says_where_the_prices_come_from(db):
    scores = logits(0) / 3
    start = datetime.now(UTC).replace(microsecond=0)
    fit(db, scores, scheme="country", protect_top=2)
    db.drop("plain")
    found = json.loads(db.prices("fair").to_json())
    assert (found["format"], found["run"], found["prices_from"]) == (3, "fair", None)
    assert (found["policy"]["schemes"], found["policy"]["basis"]) == (["country"], "items")
    assert start <= datetime.fromisoformat(found["created_at"]) <= datetime.now(UTC)
    ranked = [sorted(own, reverse=True) for own in scores.tolist()]
    assert found["score_range"] == {
        "lowest": min(own[9] for own in ranked),
        "highest": max(own[2] for own in ranked),
        "least_spread": min(own[2] - own[9] for own in ranked),
        "least_unit_spread": min(own[2] - own[9] for own in ranked if own[2] < 1 and own[9] >= 0),
    }


def test_reused_prices_keep_the_range_of_their_fit_while_it_is_stored(db):
    fitted = fit(db, logits(0))
    db.load_candidates(frame(logits(1)), run="today")
    db.rerank("today", into="reused", prices_from="fair")
    db.rerank("today", into="again", prices_from="reused")
    assert (saved(db, "again").prices_from, saved(db, "again").score_range) == ("reused", fitted.score_range)
    db.load_candidates(frame(sigmoid(logits(2))), run="plain", replace=True)
    db.rerank("plain", into="fair", replace=True)
    assert saved(db, "again").score_range.highest == logits(1).max()


def test_prices_for_ranks_take_any_scores(db):
    prices = fit(db, logits(0), order="rank")
    assert prices.score_range is None
    assert refused_share(prices, sigmoid(logits(1))) == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 4, "more": 1}, "format 4.*Upgrade"),
        ({"format": 0}, "not the JSON"),
        ({"format": 2.5}, "not the JSON"),
        ({"loss": "hinge"}, 'loss "hinge"'),
        ({"ties_by": "age"}, 'ties_by "age"'),
        ({"score_range": [0, 1]}, "not the JSON"),
    ],
)
def test_prices_that_we_cannot_apply_are_refused(tied, change, cause):
    with pytest.raises(InputError, match=cause):
        Prices.from_json(json.dumps(json.loads(tied[0].to_json()) | change))


def test_prices_that_0_2_saved_give_the_lists_that_it_served():
    """tests/formats/test_migration.py does the same for the prices of 0.1.0."""
    packed = Path(__file__).parents[1] / "formats" / "prices_0_2.json.xz"
    texts = json.loads(lzma.decompress(packed.read_bytes()))
    assert len(texts) == 5
    for text in texts.values():
        prices = Prices.from_json(text)
        assert (json.loads(text)["format"], len(prices.examples), prices.run) == (2, 14, None)
        for example in prices.examples:
            expected = example.pop("list")
            assert prices.rerank(**example, strict=True) == expected
