"""Scores as real models give them, through the verbs."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from geofair_db import InputError, OutOfReachError, Prices
from tests import oracles
from tests.cases import COUNTRIES, Case, lists_of
from tests.engines.servers import DuckDB
from tests.refusals import says
from tests.solver.test_exact_targets import worst_gap
from tests.solver.test_policies import load_targets


def model(scored, users=800, items=400, depth=120, groups=2, seed=0):
    """Return a model's best candidates. `scored` turns its logits and the countries into scores."""
    rng = np.random.default_rng(seed)
    country = np.where(rng.random(items) < 0.55, 0, 1 + np.arange(items) % (groups - 1))
    logit = rng.normal(size=(users, 6)) @ rng.normal(size=(6, items)) / 2.5 + 0.6 * rng.normal(size=items)
    score = scored(logit + 0.5 * (country == 0), country)
    best = np.argsort(-score, axis=1, kind="stable")[:, :depth]
    rows = {
        "user_id": np.repeat(7 * np.arange(users) + 3, depth),
        "item_id": 5 * best.ravel() + 1001,
        "score": np.take_along_axis(score, best, 1).ravel(),
        "rank": np.tile(np.arange(depth) + 1, users),
    }
    return Case({5 * item + 1001: [COUNTRIES[own]] for item, own in enumerate(country)}, pl.DataFrame(rows))


def served(db, run, case):
    """Return the lists that the saved prices and the SELECT give for a case's candidates."""
    prices, engine = Prices.from_json(db.prices(run).to_json()), DuckDB()
    by_user = case.candidates.sort("rank").group_by("user_id").agg("item_id", "score")
    engine.put("c", case.candidates)
    engine.put(
        "n",
        pl.DataFrame(
            [(item, c) for item, own in case.countries.items() for c in own],
            ["item_id", "country"],
            orient="row",
        ),
    )
    selected = engine.run(db.sql(run, dialect="duckdb", candidates="c", countries="n"))
    return {row[0]: prices.rerank(*row) for row in by_user.rows()}, dict(
        selected.sort("rank").group_by("user_id").agg("item_id").rows()
    )


@pytest.mark.parametrize(("groups", "options"), [(2, {}), (2, {"protect_top": 1}), (10, {})], ids=str)
def test_ratings_clipped_at_the_top_reach_their_targets_in_the_models_order(db, groups, options):
    case = model(lambda z, _: np.clip(3.6 + z, 1, 5), groups=groups)
    result = case.load(db).rerank("plain", into="fair", scheme="country", strict=True, **options)
    lists = lists_of(db, "fair")
    assert worst_gap(case, lists) <= 0.0003
    assert result.relative_score_loss < 0.001
    assert served(db, "fair", case) == (lists, lists)


def test_tied_items_of_one_user_move_one_at_a_time(db):
    items = [*"abcdef", *"uvwxyz"]
    rows = pl.DataFrame({"user_id": 1, "item_id": items, "score": [5.0] * 11 + [4.0], "rank": range(1, 13)})
    load_targets(
        Case({item: ["US" if item < "g" else "FR"] for item in items}, rows).load(db, k=6), {"FR": (0.5, 0.5)}
    )
    db.rerank("plain", into="fair", basis="policy", passes="visibility")
    assert lists_of(db, "fair") == {1: [*"abcuvw"]}


def test_a_group_that_scores_far_below_the_rest_gets_its_share(db):
    case = model(lambda z, country: expit(2 * (z - 7 * (country == 5))), 300, 300, 300, groups=6)
    case.load(db).rerank("plain", into="fair", scheme="country", strict=True)
    assert worst_gap(case, lists_of(db, "fair")) <= 0.0005


@pytest.mark.parametrize(
    ("mask", "options"), [(-1e9, {}), (-np.inf, {}), (-20.0, {"min_score": -10})], ids=str
)
def test_no_masked_item_is_recommended_in_batch_serving_or_sql(db, mask, options):
    case = model(lambda z, _: z, users=300, depth=40)
    # Some users have too few real candidates even to fill a list.
    real = pl.col("rank") <= pl.when(pl.col("user_id") % 5 == 0).then(6).otherwise(12)
    allowed = set(case.candidates.filter(real).select("user_id", "item_id").rows())
    case.candidates = case.candidates.with_columns(score=pl.when(real).then("score").otherwise(mask))
    case.load(db, run="other").load_candidates(case.candidates, run="plain", **options)
    result = db.rerank("plain", into="fair", scheme="country")
    lists = lists_of(db, "fair")
    assert {(user, item) for user, items in lists.items() for item in items} <= allowed
    assert result.outcomes.filter(group_name="GB")["status"].item() == "out_of_reach"
    assert served(db, "fair", case) == (lists, lists)
    if options:
        with pytest.raises(InputError, match="min_score="):
            db.rerank("other", into="again", prices_from="fair")


def test_a_miss_fails_a_strict_run_and_says_why(db):
    case = model(lambda z, country: z + 3 * (country == 0), users=300, depth=400)
    load_targets(case.load(db, k=3), {"GB": (0.45, 0.45)})
    with pytest.raises(OutOfReachError, match=r'Missed: "GB".*its slots are on target'):
        db.rerank("plain", into="fair", basis="policy", protect_top=1, strict=True)


@pytest.mark.parametrize("pinned", [0.0, 0.5, 99.0])
@pytest.mark.parametrize("loss", ["score", "relative"])
def test_the_score_of_an_editors_pick_does_not_matter(db, pinned, loss):
    case = model(lambda z, _: expit(z - 2), users=300, depth=80)
    case.load(db, run="unpinned").rerank("unpinned", into="expected", protect_top=2, loss=loss)
    case.candidates = case.candidates.with_columns(
        score=pl.when(pl.col("rank") == 2).then(pinned).otherwise("score")
    )
    db.load_candidates(case.candidates, run="plain")
    db.rerank("plain", into="fair", protect_top=2, loss=loss)
    lists = lists_of(db, "expected")
    assert lists_of(db, "fair") == lists != lists_of(db, "plain")
    assert served(db, "fair", case) == (lists, lists)
    if not pinned:
        with pytest.raises(InputError, match="pass protect_top=2"):
            db.rerank("plain", into="x", protect_top=1)


def test_relative_loss_spares_the_users_who_click_least_and_the_bill_says_so(db):
    keen = np.random.default_rng(1).normal(size=(800, 1))
    case = model(lambda z, _: expit(z - 7 + 1.5 * keen))
    load_targets(case.load(db), {"GB": (0.55, 1)})
    ranked = case.ranked()
    plain, bills = oracles.plain(ranked, 10), {}
    for loss in ("score", "relative"):
        bills[loss] = bill = db.rerank(
            "plain", into=loss, basis="policy", loss=loss, certify=True, strict=True
        )
        lists = lists_of(db, loss)
        before, after = (
            np.array([oracles.total_score({u: each[u]}, {u: ranked[u]}) for u in ranked])
            for each in (plain, lists)
        )
        assert (bill.score_loss, bill.worst_loss) == pytest.approx(
            ((before - after).sum(), (before - after).max())
        )
        assert (bill.p95_relative_loss, bill.worst_relative_loss) == pytest.approx(
            np.quantile(1 - after / before, [0.95, 1])
        )
        assert bill.lists_replaced == sum(not set(lists[user]) & set(plain[user]) for user in lists)
        assert f"worst off {bill.worst_loss:.6g} ({bill.worst_relative_loss:.1%})" in str(bill)
        assert bill.loss_bound <= bill.fitted_loss <= 1.02 * bill.loss_bound
    assert bill.fitted_loss == pytest.approx(
        ((before - after) / [pairs[0][1] for pairs in ranked.values()]).sum()
    )
    assert bills["relative"].worst_relative_loss < bills["score"].worst_relative_loss / 2
    assert bills["relative"].score_loss > bills["score"].score_loss
    assert served(db, "relative", case) == (lists, lists)
    db.rerank("plain", into="again", prices_from="relative")
    assert lists_of(db, "again") == lists


@pytest.mark.parametrize(
    ("change", "cause"), [(pl.col("score") - 1, "negative"), (pl.lit(1.0), "by its ranks")]
)
def test_relative_loss_needs_scores_and_none_negative(db, change, cause):
    case = model(lambda z, _: expit(z), users=20)
    case.candidates = case.candidates.with_columns(score=change)
    with pytest.raises(InputError, check=says(cause)):
        case.load(db).rerank("plain", into="fair", loss="relative")
