"""Floors, caps, tolerances, guard rails and segments, alone and together, against a linear programme."""

import itertools
import os

import polars as pl
import pytest

from geofair_db import InputError, OutOfReachError
from tests import oracles
from tests.cases import Case, generate, lists_of

K = 5
SEEDS = range(int(os.environ.get("GEOFAIR_SEEDS", 1)))
RULES = {
    "floor": {"GB": (0.27, 1)},
    "cap": {"US": (0, 0.55)},
    "exact": {"GB": (0.25, 0.25)},
    "floors and a cap": {"GB": (0.24, 1), "FR": (0.13, 0.2), "US": (0, 0.56)},
    "tolerance": None,
}
RAILS = [{}, {"protect_top": 1}, {"max_changes": 2}, {"protect_top": 1, "max_changes": 3}]


def load_targets(db, rules, basis="policy", scheme="country"):
    rows = [
        (*(key if isinstance(key, tuple) else (None, key)), *map(float, limits))
        for key, limits in rules.items()
    ]
    columns = {
        "segment": pl.String,
        "group_name": pl.String,
        "min_share": pl.Float64,
        "max_share": pl.Float64,
    }
    db.load_targets(pl.DataFrame(rows, columns, orient="row"), scheme=scheme, basis=basis)


def assert_rails_hold(lists, plain, protect_top=0, max_changes=K):
    for user, items in lists.items():
        assert items[:protect_top] == plain[user][:protect_top]
        assert len(set(items) - set(plain[user])) <= max_changes


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rule, rails", list(itertools.product(RULES, RAILS)), ids=str)
def test_rules_hold_exactly_at_nearly_the_least_loss(db, rule, rails, seed):
    case = generate(40 + seed, 400, 600, 18, 4, 0.15, 0.03 * (seed % 2), bias=0.7)
    weights, ranked = case.weights(), case.ranked()
    case.load(db, k=K)
    if ranges := RULES[rule]:
        load_targets(db, ranges)
        options = {"basis": "policy"}
    else:
        ranges = {g: (s - 0.03, s + 0.03) for g, s in oracles.representation(list(weights), weights).items()}
        options = {"tolerance": 0.03}
    result = db.rerank("plain", into="fair", scheme="country", certify=True, strict=True, **options, **rails)
    lists, of_all = lists_of(db, "fair"), "basis" in options
    assert_rails_hold(lists, oracles.plain(ranked, K), **rails)
    reached = [oracles.shares(lists, weights, kind, of_all) for kind in (0, 1)]
    for shares, (group, (low, high)) in itertools.product(reached, ranges.items()):
        slack = 0.0005 if low == high else 1e-12
        assert low - slack <= shares[group] <= high + slack
    least = oracles.least_loss(
        ranked, weights, K, *oracles.limits_for(ranked, weights, K, ranges, of_all), **rails
    )
    assert result.loss_bound <= least * (1 + 1e-7)
    assert 0.97 * least <= result.loss_bound
    assert result.score_loss <= 1.02 * least


@pytest.mark.parametrize("seed", range(20))
def test_a_floor_is_met_whenever_brute_force_can_meet_it(db, seed):
    case = generate(seed, 3, 12, 4, 2, 0.3, bias=1.0)
    rails = [{}, {"protect_top": 1}, {"max_changes": 1}][seed % 3]
    weights, ranked = case.weights(), case.ranked()
    plain = oracles.plain(ranked, 2)
    floor = [0.3, 0.45, 0.6, 0.2][seed % 4]
    choices = [
        [
            list(p)
            for p in itertools.permutations([i for i, _ in pairs], 2)
            if p[: rails.get("protect_top", 0)] == tuple(plain[user][: rails.get("protect_top", 0)])
            and len(set(p) - set(plain[user])) <= rails.get("max_changes", 2)
        ]
        for user, pairs in ranked.items()
    ]

    def meets(lists):
        return all(oracles.shares(lists, weights, kind, True)["GB"] >= floor - 1e-12 for kind in (0, 1))

    feasible = [
        lists
        for choice in itertools.product(*choices)
        if meets(lists := dict(zip(ranked, choice, strict=True)))
    ]
    load_targets(case.load(db, k=2), {"GB": (floor, 1)})
    result = db.rerank("plain", into="fair", basis="policy", certify=True, **rails)
    lists = lists_of(db, "fair")
    assert_rails_hold(lists, plain, **rails)
    assert meets(lists) == bool(feasible) == ("out_of_reach" not in result.outcomes["status"])
    if feasible:
        best = max(oracles.total_score(option, ranked) for option in feasible)
        assert result.loss_bound <= oracles.total_score(plain, ranked) - best + 1e-9


@pytest.mark.parametrize("scores", ["normal", "stars"])
def test_a_rule_that_already_holds_changes_no_list(db, scores):
    load_targets(generate(1, scores=scores, unknown=0.05).load(db), {"GB": (0.02, 1), "US": (0.1, 0.99)})
    assert db.rerank("plain", into="fair", basis="policy").lists_changed == 0
    assert db.rerank("plain", into="loose", basis="items", tolerance=0.5).lists_changed == 0


@pytest.mark.parametrize("scores", ["normal", "shared", "stars"])
def test_a_floor_is_passed_by_very_little(db, scores):
    case = generate(6, 3000, scores=scores, countries=3, coproduced=0.2)
    load_targets(case.load(db), {"GB": (0.4, 1)})
    db.rerank("plain", into="fair", basis="policy", protect_top=2)
    lists = lists_of(db, "fair")
    assert 0.4 <= min(oracles.shares(lists, case.weights(), kind, True)["GB"] for kind in (0, 1)) <= 0.4002


def test_rails_that_put_a_target_out_of_reach_are_named_and_strict_writes_nothing(db):
    case = generate(1, bias=2.0, depth=200)
    load_targets(case.load(db), {"GB": (0.5, 1)})
    result = db.rerank("plain", into="fair", basis="policy", max_changes=1)
    assert "the guard rails and the candidates allow no more" in str(result)
    plain, lists = oracles.plain(case.ranked(), 10), lists_of(db, "fair")
    had = oracles.shares(plain, case.weights(), False)["GB"]
    assert oracles.shares(lists, case.weights(), False)["GB"] == pytest.approx(had + 0.1)
    with pytest.raises(OutOfReachError, match='"GB"') as raised:
        db.rerank("plain", into="strict", basis="policy", max_changes=1, strict=True)
    assert raised.value.exit_code == 1
    assert lists_of(db, "strict") == {}


@pytest.mark.parametrize("rule", [(0, 0), (0.3, 0.3)])
def test_an_exact_target_that_cannot_be_come_down_to_fails_a_strict_run(db, rule):
    load_targets(generate(1).load(db), {"US": rule})
    with pytest.raises(OutOfReachError, match=r'"US".*no fewer slots'):
        db.rerank("plain", into="fair", basis="policy", max_changes=1, strict=True)


@pytest.mark.parametrize("seed", range(4))
def test_a_tolerance_holds_although_unlabelled_items_move_a_little(db, seed):
    case = generate(seed, 350, depth=50, countries=6, coproduced=0.2, unknown=0.1, bias=1.0)
    rank = pl.col("score").rank("ordinal", descending=True).over("user_id")
    case.candidates = case.candidates.with_columns(score=pl.when(rank > 8).then(-9).otherwise("score"))
    case.load(db).rerank("plain", into="fair", scheme="country", tolerance=0.05, strict=True)
    weights, lists = case.weights(), lists_of(db, "fair")
    reached = [oracles.shares(lists, weights, kind) for kind in (0, 1)]
    for shares, (group, share) in itertools.product(
        reached, oracles.representation(list(weights), weights).items()
    ):
        assert abs(shares[group] - share) <= 0.05 + 1e-12


def test_targets_that_leave_no_room_for_unlabelled_items_say_so(db):
    load_targets(generate(1, unknown=0.1).load(db), {"US": (0.5, 0.5), "GB": (0.5, 0.5)})
    assert "unlabelled items keep their slots" in str(db.rerank("plain", dry_run=True, basis="policy"))


def test_masked_scores_far_below_the_list_do_not_add_to_the_loss(db):
    case = generate(2, 400, countries=5, coproduced=0.2, bias=0.4)
    rank = pl.col("score").rank("ordinal", descending=True).over("user_id")
    case.candidates = case.candidates.with_columns(
        score=pl.when(rank > 18).then(-1e4).otherwise(pl.col("score").round(1))
    )
    case.load(db)
    for tolerance in (0.08, 0.06, 0.04):
        result = db.rerank(
            "plain", dry_run=True, scheme="country", tolerance=tolerance, certify=True, strict=True
        )
        assert result.loss_bound <= result.score_loss <= 1.05 * result.loss_bound


@pytest.mark.parametrize("rails", [{"max_changes": 0}, {"protect_top": 10}, {"protect_top": 99}])
def test_rails_that_admit_nothing_leave_the_same_items(db, rails):
    generate(1, countries=3).load(db).rerank("plain", into="fair", scheme="country", certify=True, **rails)
    assert_rails_hold(lists_of(db, "fair"), lists_of(db, "plain"), **{"max_changes": 0} | rails)


def segments(case, names):
    users = case.candidates["user_id"].unique().sort()
    return {user: names[n % len(names)] for n, user in enumerate(users)}


def parts(case, names):
    """Return a way to pick one segment's lists."""
    segment = segments(case, names)
    return lambda lists, name: {user: items for user, items in lists.items() if segment[user] == name}


def with_segments(db, case, names):
    named = [(user, name) for user, name in segments(case, names).items() if name != "unassigned"]
    case.load(db).load_segments(pl.DataFrame(named, ["user_id", "segment"], orient="row"))
    return parts(case, names)


@pytest.mark.parametrize("scores", ["normal", "halves"])
def test_each_segment_meets_its_own_targets(db, scores):
    case = generate(9, 1600, countries=4, coproduced=0.2, unknown=0.03, scores=scores)
    part = with_segments(db, case, ["FR", "DE", "easy", "unassigned"])
    load_targets(
        db, {("FR", "FR"): (0.3, 1), ("DE", "DE"): (0.25, 0.25), ("easy", "GB"): (0.01, 1), "GB": (0.2, 1)}
    )
    db.rerank("plain", into="fair", basis="policy", per_segment=True, protect_top=1, strict=True)
    lists, weights = lists_of(db, "fair"), case.weights()

    def lower(name, group):
        return min(oracles.shares(part(lists, name), weights, kind, True)[group] for kind in (0, 1))

    for name, group, floor in [
        ("FR", "FR", 0.3),
        ("FR", "GB", 0.2),
        ("DE", "GB", 0.2),
        ("unassigned", "GB", 0.2),
    ]:
        assert floor <= lower(name, group) <= floor + 0.001
    assert lower("DE", "DE") == pytest.approx(0.25, abs=0.0005)
    assert part(lists, "easy") == part(lists_of(db, "plain"), "easy")


def test_each_segment_has_its_own_catalogue_and_ratings(db):
    case = generate(4, 1200, countries=3)
    part = with_segments(db, case, ["north", "south", "unassigned"])
    weights, users = case.weights(), sorted(case.ranked())
    catalogues = {"north": list(weights)[:40], "south": list(weights)[40:]}
    rated = {"north": list(weights)[100:130], "south": list(weights)[200:260]}
    db.load_catalogue(
        pl.DataFrame(
            [(i, s) for s, items in catalogues.items() for i in items], ["item_id", "segment"], orient="row"
        )
    )
    db.load_ratings(
        pl.DataFrame(
            [(users[n], i) for n, items in enumerate(rated.values()) for i in items],
            ["user_id", "item_id"],
            orient="row",
        )
    )
    for basis, held in (("items", catalogues | {"unassigned": list(weights)}), ("ratings", rated)):
        result = db.rerank("plain", into=basis, scheme="country", basis=basis, per_segment=True)
        for name, items in held.items():
            shares = oracles.shares(part(lists_of(db, basis), name), weights, True)
            assert shares == pytest.approx(oracles.representation(items, weights), abs=0.0004)
    # Users with no segment have no ratings here, so there is no target for them.
    assert part(lists_of(db, "ratings"), "unassigned") == part(lists_of(db, "plain"), "unassigned")
    assert set(result.outcomes.filter(segment="unassigned")["status"]) == {"no_target", "held"}


def test_targets_that_name_segments_are_never_pooled(db):
    with_segments(db, generate(1), ["north", "south"])
    load_targets(db, {("north", "GB"): (0.4, 1)})
    for verb in (db.measure, db.frontier, lambda run, **options: db.rerank(run, into="x", **options)):
        with pytest.raises(InputError, match="per_segment=True"):
            verb("plain", basis="policy")
    assert "policy" not in db.measure()["basis"]
    with pytest.raises(InputError, match="basis="):
        db.rerank("plain", into="x")


def test_whole_coproductions_count_fully_for_a_group_of_ones_own(db):
    case = generate(2, 1000, countries=6, coproduced=0.4)
    groups = {"FR": "EU", "DE": "EU", "JP": "East", "IN": "East"}
    case.load(db).load_groups(
        pl.DataFrame({"country": list(groups), "group_name": list(groups.values())}),
        scheme="own",
        coproductions="whole",
    )
    load_targets(db, {"EU": (0.35, 1), "East": (0.3, 1)}, scheme="own")
    db.rerank("plain", into="fair", basis="policy")
    weights = {
        item: {groups[c]: 1 for c in countries if c in groups} for item, countries in case.countries.items()
    }
    for group, floor in (("EU", 0.35), ("East", 0.3)):
        assert (
            floor
            <= min(oracles.shares(lists_of(db, "fair"), weights, kind, True)[group] for kind in (0, 1))
            <= floor + 0.0005
        )


@pytest.mark.parametrize("countries", [1, 3])
def test_a_cap_out_of_reach_does_not_bring_in_unlabelled_items(db, countries):
    case = generate(4, 1000, depth=12, countries=countries, unknown=0.3)
    load_targets(case.load(db), {"US": (0, 0.2), "GB": (0.25, 1)})
    outcomes = db.rerank("plain", into="fair", basis="policy").outcomes
    assert outcomes.filter(group_name="US")["status"].item() == "out_of_reach"
    for kind in (0, 1):
        (before, total), (after, _) = (
            oracles.amounts(lists_of(db, run), case.weights(), kind) for run in ("plain", "fair")
        )
        assert abs(after["unknown"] - before["unknown"]) / total <= 0.0003


def test_a_floor_cannot_be_met_by_swapping_unlabelled_items(db):
    case = generate(3, 1000, unknown=0.3)
    load_targets(Case(case.countries, case.candidates).load(db), {"US": (0, 0.3)})
    db.rerank("plain", into="fair", basis="policy")
    shares = db.measure(basis="policy").filter(group_name="US")
    assert shares["unknown_share"].max() - shares["unknown_share"].min() <= 0.0002
    assert shares.filter(run="fair")["disparate_exposure"].item() == 0
