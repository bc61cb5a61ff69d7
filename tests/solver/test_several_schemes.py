"""A service's whole policy in one repair: nested and overlapping rules, markets, rank weights and traffic."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from geofair_db import InputError, Prices
from tests import oracles
from tests.cases import CONTINENTS, generate, lists_of
from tests.solver.test_policies import parts, with_segments
from tests.stores import remembered

EU, MARKETS = ["FR", "DE"], ["FR", "DE", "GB", "unassigned"]
RULES = [
    ("eu", "EU", None, 0.3, 1.0),
    *(("country", market, market, 0.17, 1.0) for market in MARKETS[:3]),
    ("age", "new", None, 0.3, 1.0),
    ("studio", "A", None, 0.0, 0.2),
]


@remembered
def load_house(db, case, new, studio):
    with_segments(db, case, MARKETS)
    db.load_groups(pl.DataFrame({"group_name": "EU", "country": EU}), scheme="eu", coproductions="whole")
    db.load_groups(pl.DataFrame({"item_id": new, "group_name": "new"}), scheme="age")
    db.load_groups(
        pl.DataFrame({"item_id": list(studio), "group_name": map(str, studio.values())}), scheme="studio"
    )
    columns = ["scheme", "group_name", "segment", "min_share", "max_share"]
    db.load_targets(pl.DataFrame(RULES, columns, orient="row"), basis="house")


@pytest.fixture
def service(db):
    """Return a case, a way to pick a market's lists, and each item's groups in all schemes."""
    case = generate(11, 2400, 600, 70, countries=5, coproduced=0.2, unknown=0.02)
    rng = np.random.default_rng(0)
    new = [item for item in case.countries if rng.random() < 0.2]
    studio = {item: rng.choice(["A", "B", "C"], p=[0.35, 0.35, 0.3]) for item in case.countries}
    load_house(db, case, new, studio)
    groups = case.weights()
    for item, own in groups.items():
        own |= {
            "EU": float(any(country in own for country in EU)),
            "new": float(item in new),
            studio[item]: 1.0,
        }
    return case, parts(case, MARKETS), groups


def weighted_shares(lists, groups, worth, traffic):
    found, total = defaultdict(float), 0
    for user, items in lists.items():
        for weight, item in zip(worth, items, strict=False):
            total += weight * traffic.get(user, 1)
            for group, part in groups[item].items():
                found[group] += weight * traffic.get(user, 1) * part
    return {group: amount / total for group, amount in found.items()}


@pytest.mark.parametrize("weighted", [False, True])
def test_four_overlapping_rules_hold_in_every_market(db, service, weighted):
    case, part, groups = service
    worth, traffic = [oracles.weight(rank) for rank in range(1, 11)], {}
    if weighted:
        users = sorted(case.ranked())
        worth = [0.8**place for place in range(10)]
        traffic = dict(zip(users, 10 ** np.random.default_rng(1).uniform(0, 2, len(users)), strict=True))
        given = pl.DataFrame({"user_id": users, "weight": list(traffic.values())})
        db.load_candidates(
            case.candidates, run="plain", rank_weights="geometric:0.8", traffic=given, replace=True
        )
    result = db.rerank("plain", into="fair", basis="house", per_segment=True, certify=True, strict=True)
    lists = lists_of(db, "fair")
    for market in MARKETS:
        both = [weighted_shares(part(lists, market), groups, each, traffic) for each in ([1] * 10, worth)]
        for _, group, only, low, high in RULES:
            if only in (None, market):
                room = min(min(shares[group] - low, high - shares[group]) for shares in both)
                assert -1e-12 <= room <= (0.0005 if group in ("new", "A") else 1), (market, group)
    assert result.loss_bound <= result.score_loss <= 1.02 * result.loss_bound
    stored = db._store.value("select sum(score_loss * weight) from user_loss where run = 'fair'")
    assert stored == pytest.approx(result.score_loss)
    assert db.gate("fair", tolerance=0).scheme == "age, country, eu, studio"
    assert db.gate("fair", tolerance=0) and not db.gate("plain", tolerance=0, basis="house", per_segment=True)
    steps = db.frontier("plain", steps=3, basis="house", per_segment=True)
    assert steps["score_loss"].is_sorted() and steps["score_loss"][-1] == result.score_loss

    db.rerank("plain", into="again", prices_from="fair")
    assert lists_of(db, "again") == lists
    prices, ranked = Prices.from_json(db.prices("fair").to_json()), case.ranked()
    for market in MARKETS:
        for user, items in list(part(lists, market).items())[:100]:
            assert prices.rerank(user, *zip(*ranked[user], strict=True), segment=market) == items


def test_a_scheme_narrows_a_basis_and_a_change_to_any_scheme_shows(db, service):
    narrowed = db.rerank("plain", into="narrow", basis="house", scheme=["studio", "eu"])
    assert (
        set(narrowed.outcomes["scheme"])
        == {"eu", "studio"}
        == set(db.gate("narrow", tolerance=0).groups["scheme"])
    )
    assert 'schemes "eu", "studio"' in str(narrowed)
    with pytest.raises(InputError, match='no basis "house" for scheme "continent"'):
        db.rerank("plain", dry_run=True, basis="house", scheme=["eu", "continent"])
    assert db.runs().filter(run="narrow").select("labels_changed", "targets_changed").row(0) == (False, False)
    db.load_groups(
        pl.DataFrame({"item_id": [7, 10], "group_name": ["A", "B"]}), scheme="studio", replace=True
    )
    assert db.runs().filter(run="narrow")["labels_changed"].item()


def test_built_in_targets_of_two_schemes_are_both_met(db, service, geofair):
    case, _, groups = service
    db.rerank("plain", into="fair", basis="items", scheme=["continent", "studio"], strict=True)
    studios = {item: {name: 1 for name in "ABC" if name in own} for item, own in groups.items()}
    for weights in (case.weights(CONTINENTS.get), studios):
        wanted = oracles.representation(list(weights), weights)
        for kind in (0, 1):
            assert oracles.shares(lists_of(db, "fair"), weights, kind) == pytest.approx(wanted, abs=0.0001)


def test_whole_number_traffic_repairs_as_repeated_users_do(db):
    case = generate(3, 500, countries=3)
    times = pl.DataFrame({"user_id": sorted(case.ranked())}).with_columns(weight=1 + pl.col("user_id") % 4)
    case.load(db).load_candidates(case.candidates, run="weighed", traffic=times)
    repeated = case.candidates.join(
        times.with_columns(copy=pl.int_ranges("weight")).explode("copy"), on="user_id"
    )
    db.load_candidates(
        repeated.select("item_id", "score", user_id=10 * pl.col("user_id") + pl.col("copy")), run="repeated"
    )
    weighed, copied = (db.rerank(run, dry_run=True, scheme="country") for run in ("weighed", "repeated"))
    for column, near in (
        ("visibility_before", 1e-12),
        ("exposure_before", 1e-12),
        ("visibility", 3e-4),
        ("exposure", 3e-4),
    ):
        assert weighed.outcomes[column].to_list() == pytest.approx(
            copied.outcomes[column].to_list(), abs=near
        )
    assert weighed.relative_score_loss == pytest.approx(copied.relative_score_loss, rel=0.01)


def test_a_limit_that_is_met_only_by_the_tolerance_says_so(db, service):
    result = db.rerank("plain", dry_run=True, basis="house", scheme="age", tolerance=0.02)
    assert result.outcomes.filter(group_name="new").row(0)[-2:] == (
        "met",
        "under its floor, within the tolerance of 2 points",
    )
    assert "met: under its floor, within the tolerance of 2 points" in str(result)


def test_floors_hold_in_many_small_markets_at_once(db):
    case, markets = generate(2, 1500, 400, 60, countries=5, coproduced=0.2), [f"m{n}" for n in range(30)]
    part, names = with_segments(db, case, markets), ["FR", "DE", "GB"]
    db.load_targets(pl.DataFrame({"group_name": names, "min_share": 0.17}), scheme="country", basis="floors")
    db.rerank("plain", into="fair", basis="floors", per_segment=True, strict=True)
    lists, weights = lists_of(db, "fair"), case.weights()
    for market in markets[:-1]:
        for kind in (0, 1):
            shares = oracles.shares(part(lists, market), weights, kind)
            assert all(shares[name] >= 0.17 - 1e-12 for name in names), market
