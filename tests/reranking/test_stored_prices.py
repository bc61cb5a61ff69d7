"""Saved prices keep their meaning, fail loudly, and can be applied from docs/prices-format.md alone."""

import hashlib
import json
import math
import random

import polars as pl
import pytest

from geofair_db import InputError, Prices
from tests.cases import generate, lists_of
from tests.solver.test_policies import with_segments


def ported(prices, user_id, item_ids, scores, segment):
    """The steps of docs/prices-format.md, with none of our code."""
    key, k, top = "" if "" in prices["admit"] else segment, prices["k"], prices["protect_top"]
    cut = -1e38 if prices["min_score"] is None else prices["min_score"]
    rows = [(str(item), score) for item, score in zip(item_ids, scores, strict=True) if score >= cut]
    if prices["ties_by"] != "input":
        as_id = int if prices["ties_by"] == "number" else str.encode
        rows.sort(key=lambda row: (-row[1], as_id(row[0])))
    user = int(hashlib.md5(str(user_id).encode()).hexdigest()[:7], 16)
    unit = (rows[top][1] or 1) if prices["loss"] == "relative" and len(rows) > top else 1
    offers = []
    for rank, (item, score) in enumerate(rows, 1):
        pattern = prices["item_patterns"].get(item, prices["unknown_pattern"])
        worth = -math.log(rank) if prices["scored_by"] == "rank" else score / unit
        if prices["loss"] == "log-odds":
            q = min(max(score, 1e-300), 1 - 2**-53)
            worth = math.floor(math.log(q / (1 - q)) * 2**36 + 0.5) / 2**36
        if prices["holds_zeros"] and score == 0:
            worth = -math.inf
        by_user = prices["tie_width"][key] * (user * prices["tie_keys"][pattern] % 2147483647) / 2147483647
        worth += by_user + prices["tie_slope"][key] * k / (k + rank)
        offers.append(
            (rank, item, worth + prices["admit"][key][pattern], worth + prices["position"][key][pattern])
        )
    chosen, new = [], 0
    for offer in sorted(offers[top:], key=lambda offer: (-offer[2], offer[0])):
        if len(chosen) < k - top and (offer[0] <= k or new != prices["max_changes"]):
            chosen.append(offer)
            new += offer[0] > k
    chosen.sort(key=lambda offer: (-offer[3] if prices["both_passes"] else 0, offer[0]))
    return [offer[1] for offer in offers[:top] + chosen]


@pytest.mark.parametrize("seed", range(10))
def test_the_documented_steps_give_the_batchs_lists_and_the_examples(db, seed):
    pick = random.Random(seed).choice
    scores = pick(["skewed", "stars", "shared"])
    case = generate(
        seed, 150, countries=4, coproduced=0.2, unknown=0.05, scores=scores, text_ids=seed % 2, short=0.1
    )
    part, ranked = with_segments(db, case, ["north", "unassigned"]), case.ranked()
    if given := pick([None, None, "ranks", "masks"]):
        rows = [(user, *pair, rank) for user, pairs in ranked.items() for rank, pair in enumerate(pairs, 1)]
        frame = pl.DataFrame(rows, ["user_id", "item_id", "score", "rank"], orient="row")
        cut = frame["score"].quantile(0.2) if given == "masks" else None
        db.load_candidates(frame, run="plain", replace=True, min_score=cut)
    options = {
        "per_segment": pick([True, False]),
        "protect_top": pick([0, 2]),
        "max_changes": pick([None, 2]),
        "passes": pick(["both", "both", "visibility"]),
        **pick([{}, {"order": "rank"}, {} if scores == "shared" else {"loss": "relative"}]),
    }
    assert db.rerank("plain", into="fair", scheme="country", **options).lists_changed > 20
    prices, lists = json.loads(db.prices("fair", examples=30).to_json()), lists_of(db, "fair")
    north = part(lists, "north")
    for user, items in lists.items():
        segment = "north" if user in north else "unassigned"
        assert ported(prices, user, *zip(*ranked[user], strict=True), segment) == list(map(str, items))
    expected = [example.pop("list") for example in prices["examples"]]
    assert [ported(prices, **example) for example in prices["examples"]] == expected
    unpriced = prices | {
        side: {key: [0] * len(row) for key, row in prices[side].items()} for side in ("admit", "position")
    }
    assert len(expected) == 30 and [ported(unpriced, **example) for example in prices["examples"]] != expected


def test_a_segment_is_matched_as_the_loaders_do_and_an_unknown_one_is_refused(db):
    case = generate(1, bias=1.5)
    with_segments(db, case, ["FR", "Great Britain", "unassigned"])
    db.rerank("plain", into="fair", per_segment=True)
    prices, (user, pairs) = db.prices("fair"), next(iter(case.ranked().items()))

    def served(**options):
        return prices.rerank(user, *zip(*pairs, strict=True), **options)

    plain = [item for item, _ in pairs[:10]]
    assert served(segment="fr") == served(segment="FR") != plain
    assert served(segment=" great  britain") == served(segment="Great Britain")
    with pytest.raises(InputError, match=r'no segment "FRA".*"Great Britain".*fallback'):
        served(segment="FRA")
    assert served(segment="FRA", fallback="plain") == plain
    assert served(segment="FRA", fallback="unassigned") == served(segment="unassigned")
    with pytest.raises(InputError, match="fallback"):
        served(segment="FR", fallback="nowhere")


def assert_serves_the_batchs_lists(db, case):
    prices, lists = Prices.from_json(db.prices("fair").to_json()), lists_of(db, "fair")
    assert {
        user: prices.rerank(user, *zip(*pairs, strict=True)) for user, pairs in case.ranked().items()
    } == lists
    with pytest.raises(InputError, match="held other countries"):
        db.rerank("plain", into="again", prices_from="fair")


def test_prices_keep_their_majority_when_another_country_takes_the_lead(db):
    case = generate(2, countries=3)
    case.load(db).rerank("plain", into="fair")
    case.countries |= {item: ["FR"] for item in range(5000, 5600)}
    labels = pl.DataFrame(
        {"item_id": list(case.countries), "country": [own[0] for own in case.countries.values()]}
    )
    db.load_countries(labels, replace=True)
    assert "FR" in db.measure("plain", scheme="majority")["group_name"]
    assert_serves_the_batchs_lists(db, case)


def test_prices_keep_the_countries_that_a_group_had(db):
    case = generate(2, countries=4)
    case.load(db).load_groups(pl.DataFrame({"group_name": "bloc", "country": ["FR", "DE"]}), scheme="own")
    db.rerank("plain", into="fair", scheme="own")
    db.load_groups(pl.DataFrame({"group_name": "bloc", "country": ["US"]}), scheme="own", replace=True)
    assert_serves_the_batchs_lists(db, case)


@pytest.mark.parametrize(
    "now", [{"item_id": [7, 10], "group_name": "recent"}, {"country": ["US"], "group_name": "new"}]
)
def test_prices_for_a_group_that_is_gone_are_refused(db, now):
    case = generate(2)
    new = [item for item, own in case.countries.items() if own == ["GB"]]
    case.load(db).load_groups(pl.DataFrame({"item_id": new, "group_name": "new"}), scheme="age")
    db.rerank("plain", into="fair", scheme="age")
    db.load_groups(pl.DataFrame(now), scheme="age", replace=True)
    for use in (
        lambda: db.prices("fair"),
        lambda: db.sql("fair", dialect="duckdb", candidates="c", countries="n", groups="g"),
    ):
        with pytest.raises(InputError, match="no longer apply"):
            use()


def test_sql_says_that_labels_have_changed_only_when_they_have(db):
    with_segments(db, generate(1), ["north", "south"])
    db.rerank("plain", into="fair", per_segment=True)
    names = {"dialect": "duckdb", "candidates": "c", "countries": "n", "segments": "s"}
    assert "have changed" not in db.sql("fair", **names)
    db.load_segments(pl.DataFrame({"user_id": [11, 13], "segment": "north"}), replace=True)
    assert "have changed" in db.sql("fair", **names)


def test_every_verb_takes_the_same_defaults_from_a_basis(db):
    generate(1, countries=4).load(db)
    db.load_targets(
        pl.DataFrame({"group_name": ["Europe"], "min_share": 0.4}), scheme="continent", basis="law"
    )
    assert (
        db.rerank("plain", dry_run=True, basis="law").scheme
        == db.gate("plain", tolerance=0, basis="law").scheme
        == "continent"
    )
    assert 'scheme "continent"' in db.sql(
        "plain", dialect="duckdb", disparity=True, basis="law", candidates="c", countries="n"
    )
