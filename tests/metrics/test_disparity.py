"""The metric views against a case worked by hand and against plain loops."""

from math import log2

import numpy as np
import polars as pl
import pytest

from tests import oracles
from tests.cases import CONTINENTS, generate, lists_of


def rows(db, query, *parameters):
    return db.con.execute(query, list(parameters)).fetchall()


@pytest.fixture
def worked(db):
    countries = {"item_id": [1, 2, 3, 4, 5], "country": ["US", "US", "US|FR", "JP", None]}
    db.load_countries(pl.DataFrame(countries))
    lists = {"user_id": [1, 1, 1, 2, 2], "item_id": [1, 3, 4, 5, 2], "score": [3, 2, 1, 2, 1]}
    db.load_candidates(pl.DataFrame(lists), run="r", k=2)
    rated = [
        (1, 2, 1.0, 10),
        (1, 2, 5.0, 20),
        (2, 3, 2.0, 10),
        (2, 4, 4.0, 10),
        (3, 4, 3.0, 10),
        (3, 5, 1.0, 10),
    ]
    db.load_ratings(pl.DataFrame(rated, ["user_id", "item_id", "rating", "timestamp"], orient="row"))
    return db


def test_representation_worked_by_hand(worked):
    # Four labelled items: US has 2.5, FR 0.5, JP 1.
    # Four ratings count: the latest of item 2, one of item 3 and two of item 4.
    found = rows(
        worked,
        "select basis, group_name, representation, item_count, rating_count, mean_rating "
        "from representation where scheme = 'country' order by all",
    )
    assert found == [
        ("items", "FR", 0.5 / 4, 0.5, 0.5, 2.0),
        ("items", "JP", 1 / 4, 1, 2, 3.5),
        ("items", "US", 2.5 / 4, 2.5, 1.5, (5 + 0.5 * 2) / 1.5),
        ("ratings", "FR", 0.5 / 4, 0.5, 0.5, 2.0),
        ("ratings", "JP", 2 / 4, 1, 2, 3.5),
        ("ratings", "US", 1.5 / 4, 2.5, 1.5, (5 + 0.5 * 2) / 1.5),
    ]


def test_disparity_worked_by_hand_with_a_row_for_a_group_never_shown(worked):
    # The slots are US, US|FR and unknown, US. Three have a label, with exposure 1 + 2 * second.
    second = 1 / log2(3)
    expected = {
        "US": (2.5 / 3, (1 + 1.5 * second), 0.625),
        "FR": (0.5 / 3, 0.5 * second, 0.125),
        "JP": (0, 0, 0.25),
    }
    found = worked.measure("r", scheme="country", basis="items")
    assert found.height == 3
    for row in found.iter_rows(named=True):
        visibility, exposure, share = expected[row["group_name"]]
        assert row["visibility"] == pytest.approx(visibility)
        assert row["disparate_visibility"] == pytest.approx(visibility - share)
        assert row["disparate_exposure"] == pytest.approx(exposure / (1 + 2 * second) - share)
        assert (row["unknown_share"], row["k"], row["coproductions"]) == (0.25, 2, "split")
    for view in ("disparate_visibility", "disparate_exposure"):
        gaps = rows(
            worked, f"select group_name, {view} from {view} where scheme = 'country' and basis = 'items'"
        )
        assert dict(gaps) == dict(found.select("group_name", view).rows())


def test_own_targets_are_shares_of_all_slots_and_gaps_are_distances_to_the_range(worked):
    targets = {"group_name": ["US", "FR"], "min_share": [None, 0.1], "max_share": [0.5, 0.3]}
    worked.load_targets(pl.DataFrame(targets), scheme="country", basis="own")
    found = worked.measure(basis="own").select("group_name", "visibility", "disparate_visibility")
    assert sorted(found.rows()) == [("FR", 0.125, 0), ("JP", 0, 0), ("US", 0.625, 0.125)]


def test_the_views_follow_the_tables_at_once(worked):
    worked.con.execute("delete from ratings where item_id = 4")
    query = "select representation from disparity where scheme = ? and basis = ? and group_name = ?"
    assert rows(worked, query, "country", "ratings", "US") == [(0.75,)]


@pytest.mark.parametrize("seed", range(4))
def test_every_scheme_and_basis_agrees_with_a_plain_loop(db, seed):
    case, rng = (
        generate(seed, 80, 120, 20, 12, 0.3, 0.1, text_ids=seed % 2, short=0.2),
        np.random.default_rng(seed),
    )
    rated = case.candidates.sample(400, seed=seed).select("user_id", "item_id")
    case.load(db, k=7).load_ratings(rated)
    segment = {user: str(rng.choice(["a", "b", "unassigned"])) for user in case.ranked()}
    db.load_segments(
        pl.DataFrame(
            [p for p in segment.items() if p[1] != "unassigned"], ["user_id", "segment"], orient="row"
        )
    )
    lists = oracles.plain(case.ranked(), 7)
    assert lists_of(db, "plain") == lists
    schemes = {
        "country": lambda c: c,
        "continent": CONTINENTS.get,
        "majority": lambda c: c if c == "US" else "rest",
    }
    found = pl.concat([db.measure(), db.measure(per_segment=True)], how="diagonal")
    for (scheme, basis, name), part in found.group_by("scheme", "basis", "segment"):
        weights = case.weights(schemes[scheme])
        shown = {user: items for user, items in lists.items() if name in (None, segment[user])}
        held = list(weights) if basis == "items" else [item for user, item in rated.rows() if user in shown]
        wanted = oracles.representation(held, weights)
        for kind, column in enumerate(("visibility", "exposure")):
            shares = oracles.shares(shown, weights, kind)
            gaps = {group: shares[group] - wanted[group] for group in {*shares, *wanted, *part["group_name"]}}
            assert dict(part.select("group_name", f"disparate_{column}").rows()) == pytest.approx(
                gaps, abs=1e-12
            )
            assert part[column].sum() == pytest.approx(1)
    assert found.select("scheme", "basis", "segment").n_unique() == 3 * 2 * 4


def test_exposure_by_rank_agrees_with_a_plain_loop(db):
    case = generate(1, 50, countries=3, coproduced=0.3, unknown=0.1)
    lists = lists_of(case.load(db), "plain")
    for rank in (1, 10):
        expected = oracles.shares(
            {user: [items[rank - 1]] for user, items in lists.items()}, case.weights(), False
        )
        found = rows(
            db, "select group_name, share from exposure_by_rank where scheme = 'country' and rank = ?", rank
        )
        assert dict(found) == pytest.approx(expected)


def test_who_pays_and_who_gains_agree_with_a_plain_loop_after_the_parent_is_gone(db):
    case = generate(2, 200, 150, bias=1.0, short=0.1)
    result = case.load(db).rerank("plain", into="fair")
    db.load_candidates(case.candidates.head(50), run="plain", replace=True)
    ranked, lists = case.ranked(), lists_of(db, "fair")
    plain = oracles.plain(ranked, 10)
    losses = {
        u: oracles.total_score({u: plain[u]}, ranked) - oracles.total_score({u: lists[u]}, ranked)
        for u in lists
    }
    assert dict(rows(db, "select user_id, score_loss from user_loss")) == pytest.approx(losses)
    (summary,) = rows(db, "select lists_changed, median_loss, p95_loss, worst_loss from loss_summary")
    changed = sum(lists[user] != plain[user] for user in lists)
    assert summary == pytest.approx((changed, *np.quantile(list(losses.values()), [0.5, 0.95, 1])))
    assert (result.lists_changed, result.score_loss) == pytest.approx((changed, sum(losses.values())))

    british = [
        [item for item in side[user] if case.countries[item] == ["GB"]]
        for side in (plain, lists)
        for user in lists
    ]
    new = [
        item
        for user in lists
        for item in lists[user]
        if item not in plain[user] and case.countries[item] == ["GB"]
    ]
    top_ten = sum(sorted(np.unique(new, return_counts=True)[1])[-10:])
    shown = [len({item for items in half for item in items}) for half in (british[:200], british[200:])]
    (spread,) = rows(
        db,
        "select items_shown_before, items_shown, new_slots, top_ten_share from item_spread "
        "where scheme = 'country' and group_name = 'GB'",
    )
    assert spread == pytest.approx((*shown, len(new), top_ten / len(new)))


def test_a_run_made_per_segment_says_when_users_change_segment(db):
    markets = pl.DataFrame({"user_id": [11, 13, 15], "segment": ["a", "a", "b"]})
    generate(1, 30).load(db).load_segments(markets)
    db.rerank("plain", into="pooled", k=np.int64(5))
    db.rerank("plain", into="apart", per_segment=True)
    assert rows(db, "select run from runs where labels_changed") == []
    db.load_segments(markets.with_columns(pl.col("segment").reverse()), replace=True)
    assert rows(db, "select run from runs where labels_changed") == [("apart",)]


def test_a_run_says_when_its_parent_labels_or_targets_have_changed(db):
    case = generate(1, 30)
    case.load(db).load_ratings(case.candidates.head(100).drop("score"))
    db.rerank("plain", into="fair", basis="ratings")
    labels = pl.DataFrame(
        {"item_id": list(case.countries), "country": [c[0] for c in case.countries.values()]}
    )

    def flags():
        return rows(
            db, "select parent_changed, labels_changed, targets_changed from runs where run = 'fair'"
        )[0]

    db.load_countries(labels.reverse(), replace=True)
    assert flags() == (False, False, False)
    db.load_ratings(case.candidates.head(150).drop("score"), replace=True)
    assert flags() == (False, False, True)
    db.load_countries(labels.with_columns(pl.col("country").reverse()), replace=True)
    assert flags() == (False, True, True)
    db.load_candidates(case.candidates, run="plain", replace=True)
    assert flags() == (True, True, True)
