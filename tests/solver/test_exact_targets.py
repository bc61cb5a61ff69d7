"""Re-ranking to the built-in targets, against the paper's swaps, a linear programme and plain loops."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from tests import oracles
from tests.cases import Case, generate, lists_of
from tests.stores import empty_store


def worst_gap(case, lists):
    weights = case.weights()
    wanted = oracles.representation(list(weights), weights)
    reached = [oracles.shares(lists, weights, kind) for kind in (0, 1)]
    return max(abs(shares[group] - share) for shares in reached for group, share in wanted.items())


def reranked(case, **options):
    with empty_store() as db:
        case.load(db, k=options.pop("k", 10)).rerank("plain", into="fair", scheme="country", **options)
        return lists_of(db, "fair")


def test_a_case_worked_by_hand(db):
    # Half of the catalogue is French and none of the 4 slots is. The two cheapest swaps, both of b for x,
    # cost 1 (user 2) and 2 (user 1). France then has exposure 2 * 0.63 of 3.26, and needs 1.63: one list must
    # put it first, which costs user 2 a gap of 3 and user 1 a gap of 6.
    rows = [
        (1, "a", 9),
        (1, "b", 5),
        (1, "x", 3),
        (1, "y", 1),
        (2, "a", 8),
        (2, "b", 6),
        (2, "x", 5),
        (2, "y", 0),
    ]
    frame = pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row")
    Case({"a": ["US"], "b": ["US"], "x": ["FR"], "y": ["FR"]}, frame).load(db, k=2)
    first = db.rerank("plain", into="first", scheme="country", passes="visibility")
    both = db.rerank("plain", into="both", scheme="country")
    second = oracles.weight(2)
    assert lists_of(db, "first") == {1: ["a", "x"], 2: ["a", "x"]}
    assert lists_of(db, "both") == {1: ["a", "x"], 2: ["x", "a"]}
    assert first.score_loss == pytest.approx(3 * second)
    assert both.score_loss == pytest.approx(3 * second + 3 * (1 - second))
    assert both.lists_changed == 2
    changes = db.con.sql("select user_id, item_id, old_rank, new_rank, pass from changes where run = 'both'")
    assert set(changes.fetchall()) == {
        (1, "b", 2, None, "visibility"),
        (1, "x", 3, 2, "visibility"),
        (2, "b", 2, None, "visibility"),
        (2, "x", 3, 1, "visibility"),
        (2, "a", 1, 2, "exposure"),
    }


@pytest.mark.parametrize("seed", range(12))
def test_two_groups_get_the_total_score_of_the_papers_swaps(seed):
    users, k = [(7, 3), (40, 5), (300, 10)][seed % 3]
    case = generate(seed, users=users, items=401, bias=0.7 if seed % 4 else -0.7)
    ranked = case.ranked()
    minority = {item for item, countries in case.countries.items() if countries == ["GB"]}
    swapped = oracles.literal_swaps(ranked, minority, len(minority) / len(case.countries), k)
    assert oracles.total_score(reranked(case, k=k), ranked) == pytest.approx(
        oracles.total_score(swapped, ranked), abs=1e-9
    )


@pytest.mark.parametrize("seed, scores", list(enumerate(["normal", "tiny", "shared", "halves", "skewed"])))
def test_many_groups_reach_their_shares_at_nearly_the_least_loss(db, seed, scores):
    case = generate(
        100 + seed, 2500, 500, 80, 9 + seed % 3, 0.2, 0.03, scores=scores, text_ids=seed % 2, short=0.02
    )
    result = case.load(db).rerank("plain", into="fair", scheme="country", certify=True)
    ranked, lists, weights = case.ranked(), lists_of(db, "fair"), case.weights()
    plain = oracles.plain(ranked, 10)
    assert worst_gap(case, plain) > 0.05
    assert worst_gap(case, lists) <= 0.0003
    loss = oracles.total_score(plain, ranked) - oracles.total_score(lists, ranked)
    assert result.score_loss == pytest.approx(loss, rel=1e-6)
    assert result.loss_bound <= loss <= 1.02 * result.loss_bound
    for kind in (0, 1):
        (before, total), (after, _) = (oracles.amounts(shown, weights, kind) for shown in (plain, lists))
        assert abs(after["unknown"] - before["unknown"]) / total <= 0.0002


@pytest.mark.parametrize("seed", range(10))
def test_no_item_is_invented_repeated_or_lost(seed):
    rng = np.random.default_rng(seed)
    k = int(rng.choice([1, 3, 10]))
    scores = str(rng.choice(["normal", "stars", "shared"]))
    case = generate(
        seed, int(rng.integers(1, 60)), 80, 40, int(rng.integers(1, 8)), 0.3, 0.1, scores=scores, short=0.3
    )
    lists, weights = reranked(case, k=k), case.weights()
    for user, pairs in case.ranked().items():
        items = [item for item, _ in pairs]
        assert len(set(lists[user])) == len(lists[user]) == min(k, len(items))
        # Within a group the model's order stays, and nothing is passed over.
        for kind in {str(sorted(weights[item].items())) for item in lists[user]}:
            shown, offered = (
                [i for i in side if str(sorted(weights[i].items())) == kind] for side in (lists[user], items)
            )
            assert shown == offered[: len(shown)]


@pytest.mark.parametrize("countries, scores", [(2, "normal"), (6, "normal"), (2, "shared"), (5, "halves")])
def test_row_order_and_the_scale_of_scores_change_nothing(countries, scores):
    case = generate(5, 400, countries=countries, coproduced=0.2, scores=scores)
    expected = reranked(case)
    assert expected != oracles.plain(case.ranked(), 10)
    for factor, offset in ((1, 0), (1000, 5), (3e-7, -1e-5)):
        moved = case.candidates.reverse().with_columns(pl.col("score") * factor + offset)
        assert reranked(Case(case.countries, moved)) == expected


def test_who_takes_a_tied_swap_does_not_follow_id_order():
    users, items = 2000, ["a", "b", "c", "d", "x", "y"]
    frame = pl.DataFrame({"user_id": range(users)}).join(
        pl.DataFrame({"item_id": items, "score": range(6, 0, -1)}), how="cross"
    )
    case = Case({item: ["FR" if item in "xy" else "US"] for item in items}, frame)
    lists = reranked(case, k=2)
    assert worst_gap(case, lists) <= 0.0003
    moved = [lists[user] != ["a", "b"] for user in range(users)]
    assert 0 < sum(moved) < users
    assert abs(spearmanr(range(users), moved).statistic) < 0.07


def test_two_tied_swaps_are_parted_where_only_one_meets_the_target(db):
    # France should have a third of the exposure 3 * (2 + 1). Pass 1 gives it rank 2 of users 1 and 2, and one
    # of them must then put it first. Both lose 3 by that: 9 - 6 and 8 - 5.
    scores = {1: {"a": 9, "b": 7, "x": 6}, 2: {"b": 8, "c": 7, "y": 5}, 3: {"a": 9, "c": 8, "x": 4}}
    rows = [(user, item, score) for user in scores for item, score in scores[user].items()]
    frame = pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row")
    db.load_countries(pl.DataFrame({"item_id": list("abcdxy"), "country": ["US"] * 4 + ["FR"] * 2}))
    db.load_candidates(frame, run="plain", k=2, rank_weights=[2, 1])
    repair = db.rerank("plain", into="fair")
    assert lists_of(db, "fair") in (
        {1: ["x", "a"], 2: ["b", "y"], 3: ["a", "c"]},
        {1: ["a", "x"], 2: ["y", "b"], 3: ["a", "c"]},
    )
    statuses = dict(repair.outcomes.select("group_name", "status").rows())
    assert statuses == {"US": "met", "rest": "met", "unknown": "held"}


@pytest.mark.parametrize(("alike", "needs_term"), [(3, False), (30, True)])
def test_only_a_tie_that_moves_a_share_visibly_gets_a_term(db, alike, needs_term):
    # Half of the users must swap, the cheapest first, and they come in sets that lose the same.
    # Three are 0.0015% of the slots, and thirty 0.015%.
    users = np.arange(200_000)
    loss = 1 + (users + 1) // alike / len(users)
    frame = pl.concat(
        pl.DataFrame({"user_id": users, "item_id": item, "score": score})
        for item, score in (("a", np.full(len(users), 5.0)), ("x", 5 - loss))
    )
    Case({"a": ["US"], "x": ["FR"]}, frame).load(db, k=1)
    outcomes = db.rerank("plain", into="fair").outcomes
    [(swapped,)] = db.con.sql("select count(*) from top_k where run = 'fair' and item_id = 'x'").fetchall()
    assert abs(swapped - 100_000) <= 2
    assert (outcomes["tie_width"] > 0).any() == needs_term


def test_lists_on_target_stay_as_they_are_even_with_ties(db):
    rows = [
        (user, item, 1.0 if item in "ax" else 0.5, rank)
        for user in range(50)
        for rank, item in enumerate("axby" if user % 2 else "xayb", 1)
    ]
    frame = pl.DataFrame(rows, ["user_id", "item_id", "score", "rank"], orient="row")
    Case({"a": ["US"], "b": ["US"], "x": ["FR"], "y": ["FR"]}, frame).load(db, k=2)
    assert db.rerank("plain", into="fair").lists_changed == 0
    assert lists_of(db, "fair") == lists_of(db, "plain")


@pytest.mark.parametrize("countries", [2, 5])
def test_candidates_far_down_the_lists_are_found(db, countries):
    case = generate(3, 150, 500, 400, countries, bias=3.0)
    ranked = case.ranked()
    assert (
        np.median([[case.countries[i] != ["US"] for i, _ in pairs].index(True) for pairs in ranked.values()])
        > 64
    )
    case.load(db).rerank("plain", into="fair", scheme="country")
    lists = lists_of(db, "fair")
    assert worst_gap(case, lists) < 0.001
    admit, position = (
        dict(db.con.sql(f"select group_name, {p}_price from rerank_outcomes").fetchall())
        for p in ("admit", "position")
    )
    for user, pairs in ranked.items():
        chosen = sorted(pairs, key=lambda pair: -(pair[1] + admit[case.countries[pair[0]][0]]))[:10]
        assert lists[user] == [
            i for i, _ in sorted(chosen, key=lambda pair: -(pair[1] + position[case.countries[pair[0]][0]]))
        ]


@pytest.mark.parametrize("rails", [{}, {"max_changes": 4, "protect_top": 1}], ids=str)
def test_hundreds_of_candidates_tied_at_the_top_give_the_lists_of_a_full_read(db, rails):
    case = generate(1, 200, 500, 400, 4, 0.2, scores="stars")
    case.candidates = case.candidates.with_columns(pl.col("score").clip(1, 3))
    result = case.load(db).rerank("plain", into="fair", scheme="country", **rails)
    assert result.score_loss == 0 < result.lists_changed
    lists, prices = lists_of(db, "fair"), db.prices("fair")
    for user, pairs in case.ranked().items():
        assert prices.rerank(user, *zip(*pairs, strict=True)) == lists[user]


@pytest.mark.parametrize("countries, scarce", [(4, "DE"), (4, "US"), (2, "GB"), (2, "US")])
def test_a_shortfall_is_named_and_spread_in_proportion(db, countries, scarce):
    case = generate(8, 1500, 400, 80, countries)
    rare = [item for item, countries in case.countries.items() if countries == [scarce]]
    case.candidates = case.candidates.filter(
        ~pl.col("item_id").is_in(rare[3:]) & (~pl.col("item_id").is_in(rare) | (pl.col("user_id") % 3 == 0))
    )
    result = case.load(db).rerank("plain", into="fair", scheme="country")
    weights, lists = case.weights(), lists_of(db, "fair")
    wanted = oracles.representation(list(weights), weights)
    reachable = case.candidates.filter(pl.col("item_id").is_in(rare)).height / 15000
    assert reachable < wanted[scarce] / 2
    for kind in (0, 1):
        shares = oracles.shares(lists, weights, kind)
        for group, share in wanted.items():
            spread = reachable if group == scarce else share * (1 - reachable) / (1 - wanted[scarce])
            assert shares[group] == pytest.approx(spread, abs=0.0002)
    targets = dict(result.outcomes[:-1].select("group_name", "target").rows())
    assert targets == pytest.approx(shares, abs=0.0002)
    statuses = dict(result.outcomes.select("group_name", "status").rows())
    assert statuses == {**dict.fromkeys(wanted, "adjusted"), scarce: "out_of_reach", "unknown": "held"}
    assert f'Out of reach: "{scarce}"' in str(result)


@pytest.mark.parametrize("seed", range(2))
def test_users_who_are_all_alike_get_what_can_be_reached_of_many_small_groups(db, seed):
    # As with MostPop: the same scores for all, cut to the most popular, which leaves out the smaller groups.
    case = generate(seed, 1500, 300, 240, 12, coproduced=0.3, bias=1.0, scores="shared")
    case.candidates = case.candidates.filter(
        pl.col("score").rank("min", descending=True).over("user_id") <= 35
    )
    outcomes = case.load(db).rerank("plain", into="fair", scheme="country").outcomes[:-1]
    weights, ranked, lists = case.weights(), case.ranked(), lists_of(db, "fair")
    reachable = dict(outcomes.select("group_name", "target").rows())
    assert "out_of_reach" in outcomes["status"]
    for kind in (0, 1):
        shares = oracles.shares(lists, weights, kind)
        assert {group: shares[group] for group in reachable} == pytest.approx(reachable, abs=0.0003)
    # What each group lacks even alone, counted twice since others must have it, is nearly all that is missed.
    wanted, lacking = oracles.representation(list(weights), weights), 0
    for group, share in wanted.items():
        best = [sorted(weights[item].get(group, 0) for item, _ in pairs)[-10:] for pairs in ranked.values()]
        lacking += max(0, share - np.mean(best))
    missed = sum(abs(reachable[group] - share) for group, share in wanted.items())
    assert 2 * lacking - 0.001 <= missed <= 2 * lacking + 0.05


def test_a_group_with_no_candidates_is_named_and_gets_no_price(db):
    case = generate(2, 200, countries=3)
    case.countries[1] = case.countries[2] = ["NG"]
    result = case.load(db).rerank("plain", into="fair", scheme="country")
    row = result.outcomes.row(by_predicate=pl.col("group_name") == "NG", named=True)
    assert (row["status"], row["visibility"], row["admit_price"]) == ("out_of_reach", 0, 0)
    assert row["reason"] == "no user has a candidate from it"


@pytest.mark.parametrize("seed", range(8))
def test_the_certificate_is_below_the_solvers_least_loss_and_near_it(db, seed):
    case = generate(
        seed, 60, 100, 25, 2 + seed % 3, 0.2 * (seed % 2), 0.05 * (seed > 3), short=0.1 * (seed % 2)
    )
    result = case.load(db, k=5).rerank("plain", into="fair", scheme="country", certify=True)
    weights, ranked = case.weights(), case.ranked()
    ranges = {
        group: (share, share) for group, share in oracles.representation(list(weights), weights).items()
    }
    least = oracles.least_loss(ranked, weights, 5, *oracles.limits_for(ranked, weights, 5, ranges, False))
    assert 0.85 * least <= result.loss_bound <= least * (1 + 1e-7)
    assert db.con.sql("select loss_bound from runs where run = 'fair'").fetchall() == [(result.loss_bound,)]
