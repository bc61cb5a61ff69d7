"""The correction of a sample, with NumPy over all users in the place of Spark."""

import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db.engines import correcting
from geofair_db.engines.correcting import Counts
from geofair_db.rerank.fit import fit
from geofair_db.rerank.reuse import apply_prices
from geofair_db.store.repairs import Request, prepared
from tests.engines import worlds

LAW = {"Europe": (0.3, 1), "North America": (0, 0.38), "Oceania": (0.06, 0.07), "Africa": (0, 0)}


def corrected(db, request, precision=0.0003):
    """Fit on the run "sample" and count on the run "all". Return the outcomes and the number of counts."""
    rounds = []
    with (
        db.reading(),
        prepared(db, "sample", request, allow_unlabelled=False) as sample,
        prepared(db, "all", request, allow_unlabelled=False) as everyone,
    ):
        whole, policy = everyone.stage, sample.stage.policy

        def count(trial):
            rounds.append(trial)
            whole.adopt(sample.stage.market.price_step, trial.tie_width[:, 0])
            lists = apply_prices(whole, trial.admit, trial.position).lists
            return Counts(np.array(whole.tallies(lists)), plain.totals)

        plain = Counts(np.array(whole.plain), np.array(whole.totals))
        found = correcting.correct(sample.stage, fit(sample.stage, policy), plain, count, precision)
        return correcting.outcomes(policy, plain, found, precision), len(rounds)


@pytest.fixture(scope="module", params=["fine", "shared"])
def both(request):
    tables = worlds.tables(users=8000, scores=request.param)
    with geofair_db.connect(":memory:") as db:
        db.load_countries(tables["countries"])
        db.load_segments(tables["segments"])
        db.load_targets(worlds.ranges(LAW), scheme="continent", basis="law")
        db.load_candidates(tables["candidates"], run="all")
        db.load_candidates(tables["candidates"].filter(pl.col("user_id") < 1800), run="sample")
        yield db


@pytest.mark.parametrize("options", [{}, {"scheme": "country"}, {"per_segment": True}, {"max_changes": 3}])
def test_exact_targets_are_met_over_all_users(both, options):
    rows = corrected(both, Request(basis="items", **options))[0].filter(pl.col("group_name") != "unknown")
    assert set(rows["status"]) == {"met"}
    for kind in ("visibility", "exposure"):
        assert (rows[kind] - rows["min_share"]).abs().max() <= 0.0003


@pytest.mark.parametrize("options", [{}, {"per_segment": True}, {"passes": "visibility"}])
def test_floors_and_caps_hold_to_the_letter(both, options):
    rows = corrected(both, Request(basis="law", **options))[0]
    for group, (low, high) in LAW.items():
        # Short lists keep all their items, so a ban cannot be met.
        if group != "Africa":
            shares = rows.filter(group_name=group).select(
                "visibility", *["exposure"] * ("passes" not in options)
            )
            assert low <= shares.to_numpy().min() <= shares.to_numpy().max() <= high
    assert set(rows.filter(group_name="Africa")["status"]) == {"out_of_reach"}


def test_targets_that_the_rounds_do_not_reach_are_reported_as_missed(both, monkeypatch):
    monkeypatch.setattr(correcting, "MOST_ROUNDS", 1)
    rows, rounds = corrected(both, Request(basis="items", scheme="country"))
    missed = rows.filter(status="missed")
    assert rounds == 1 and missed.height
    assert (
        missed.select(pl.max_horizontal((pl.col("visibility", "exposure") - pl.col("min_share")).abs()))
        .min()
        .item()
        > 0.0003
    )
