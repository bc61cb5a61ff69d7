"""The correction of a sample, with NumPy over all users in the place of Spark."""

import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db.engines.spark import correcting
from geofair_db.reranking.preparing import prepare
from geofair_db.reranking.stored_source import StoredSource
from geofair_db.solver.indexing import pick
from geofair_db.solver.lists import admit, arrange
from geofair_db.solver.repair import apply
from tests.engines import worlds

LAW = {"Europe": (0.3, 1), "North America": (0, 0.38), "Oceania": (0.06, 0.07), "Africa": (0, 0)}


class InMemory:
    def __init__(self, everyone, price_step):
        self.ready, self.pool, self.rounds = everyone, everyone.pool, 0
        self.pool.price_step = price_step

    def plain(self, trial):
        return self.pool.plain

    def count(self, trial):
        self.rounds += 1
        self.pool.set_tie_terms(*trial[2:, :, 0])
        return apply(
            self.pool, self.ready.limits, trial[:2], both_passes=self.ready.policy.both_passes
        ).lists.tally

    def extremes(self, standing):
        pool, patterns = self.pool, self.pool.members.patterns
        pool.read_deeper(pool.unread.prices, np.inf + pool.base.units, np.ones(patterns, dtype=bool))
        cell = pool.pattern + patterns * pool.segment[:, None]
        shown = pick(cell, admit(standing[cell], pool.constraints)[0])
        shown = pick(shown, arrange(standing[shown], pool.constraints))
        found = [
            np.bincount(cells.ravel(), (0 * cells + worth).ravel(), len(standing)).reshape(-1, patterns)
            for cells, worth in ((cell, 1), (shown, 1), (shown, pool.weights))
        ]
        found[0][:, -1] = 0
        return found[0], np.array(found[1:])


def corrected(db, asked, precision=0.0003):
    """Fit on the run "sample" and count on the run "all". Return the outcomes and the number of counts."""
    with (
        db._store.reading(),
        prepare(StoredSource.named(db._store, "sample"), asked, allow_unlabelled=False) as sample,
        prepare(StoredSource.named(db._store, "all"), asked, allow_unlabelled=False) as whole,
    ):
        everyone = InMemory(whole, sample.pool.price_step)
        found = correcting.correct(
            sample.pool, sample.limits, everyone, precision, both_passes=sample.policy.both_passes
        )
        return found.outcomes, everyone.rounds


@pytest.fixture(scope="module", params=["fine", "shared"])
def both(request):
    tables = worlds.tables(users=8000, scores=request.param)
    with geofair_db.connect(":memory:") as db:
        db.load_countries(tables["countries"])
        db.load_targets(worlds.ranges(LAW), scheme="continent", basis="law")
        db.load_candidates(tables["candidates"], run="all", order="score")
        db.load_candidates(tables["candidates"].filter(pl.col("user_id") < 1800), run="sample", order="score")
        db.load_segments(tables["segments"])
        yield db


@pytest.mark.parametrize("options", [{}, {"scheme": "country"}, {"per_segment": True}, {"max_changes": 3}])
def test_exact_targets_are_met_over_all_users(both, options):
    rows = corrected(both, dict(basis="items", **options))[0].filter(pl.col("group_name") != "unknown")
    assert set(rows["status"]) == {"met"}
    for kind in ("visibility", "exposure"):
        assert (rows[kind] - rows["min_share"]).abs().max() <= 0.0003


@pytest.mark.parametrize("options", [{}, {"per_segment": True}, {"passes": "visibility"}])
def test_floors_and_caps_hold_to_the_letter(both, options):
    rows = corrected(both, dict(basis="law", **options))[0]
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
    rows, rounds = corrected(both, {"basis": "items", "scheme": "country"})
    missed = rows.filter(status="missed")
    assert rounds == 1 and missed.height
    assert (
        missed.select(pl.max_horizontal((pl.col("visibility", "exposure") - pl.col("min_share")).abs()))
        .min()
        .item()
        > 0.0003
    )
