"""Floors and caps when one user's swap moves as much as hundreds of others'."""

import duckdb
import numpy as np
import polars as pl
import pytest

from benchmarks.traffic import CANDIDATES, ITEMS, USERS, Audience, Catalogue, K, load_policy
from geofair_db.store.store import ArrowStream

CATALOGUE = Catalogue()
# In each of these, the least loss takes a fraction of a heavy user's swap, and either whole breaks a rule.
HEAVY_SWAP_IS_MARGINAL = [("lognormal", 13), ("Pareto", 3), ("Pareto", 12), ("Pareto", 30), ("Pareto", 39)]


@pytest.mark.parametrize("traffic, seed", HEAVY_SWAP_IS_MARGINAL)
def test_floors_and_caps_are_met_at_no_more_loss_than_a_tighter_policys(db, traffic, seed):
    CATALOGUE.load(db)
    audience = Audience.draw(CATALOGUE, traffic, seed)
    assert not audience.meets_rules(audience.candidates[:, :K])

    made = audience.repair(db, load_policy(db), certify=True)
    tighter = audience.repair(db, load_policy(db, tighter_by=0.01))

    assert audience.meets_rules(made.lists)
    assert set(made.outcomes["status"]) <= {"met", "free", "held"}
    assert made.score_loss == pytest.approx(audience.loss(made.lists))
    assert made.loss_bound <= made.score_loss <= 1.1 * made.loss_bound
    assert audience.meets_rules(tighter.lists)
    assert audience.loss(made.lists) <= audience.loss(tighter.lists)


def test_the_prices_of_such_a_fit_give_its_lists_on_every_path(db):
    CATALOGUE.load(db)
    basis = load_policy(db)
    audience = Audience.draw(CATALOGUE, "Pareto", 3)
    items, scores = audience.candidates, audience.candidate_scores
    candidates = pl.DataFrame(
        {
            "user_id": np.repeat(np.arange(USERS), CANDIDATES),
            "item_id": items.ravel(),
            "score": scores.ravel(),
        }
    )
    db.load_candidates(candidates, run="plain", traffic=audience.traffic)
    db.rerank("plain", into="fair", basis=basis, strict=True)
    db.rerank("plain", into="again", prices_from="fair")

    def lists(rows):
        found = rows.order("user_id::int, rank").select("item_id::int as item")
        return found.fetchnumpy()["item"].reshape(USERS, K).tolist()

    stored = lists(db.con.sql("from top_k where run = 'fair'"))
    assert audience.meets_rules(np.array(stored))
    assert lists(db.con.sql("from top_k where run = 'again'")) == stored
    assert audience.repair(db, basis).lists.tolist() == stored
    prices = db.prices("fair")
    assert [
        prices.rerank(user, items[user].tolist(), scores[user].tolist()) for user in range(USERS)
    ] == stored

    groups = [
        pl.DataFrame({"item_id": range(ITEMS), "scheme": scheme, "group_name": CATALOGUE.labels[scheme]})
        for scheme in ("age", "studio")
    ]
    with duckdb.connect() as warehouse:
        warehouse.register("candidates", ArrowStream(candidates))
        warehouse.register("labels", ArrowStream(pl.concat(groups)))
        countries = pl.DataFrame({"item_id": range(ITEMS), "country": CATALOGUE.labels["country"]})
        warehouse.register("countries", ArrowStream(countries))
        query = db.sql(
            "fair", dialect="duckdb", candidates="candidates", countries="countries", groups="labels"
        )
        assert lists(warehouse.sql(str(query))) == stored
