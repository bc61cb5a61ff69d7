"""One suite for all engines: the disparity query against the views of a loaded database."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from geofair_db import InputError
from tests.engines import worlds
from tests.engines.worlds import ODD


@pytest.fixture
def tables(db):
    tables = worlds.tables(scores="whole")
    db.load_countries(tables["countries"])
    db.load_groups(tables["genres"], scheme="genre", coproductions="whole")
    db.load_segments(tables["segments"])
    db.load_ratings(tables["ratings"])
    db.load_targets(worlds.ranges({ODD[0]: (0.45, 1), ODD[2]: (0, 0.25)}), scheme="genre", basis="law")
    db.load_candidates(tables["candidates"], run="plain", order="score")
    return tables


def assert_same(found, db, run, *, per_segment=False, **which):
    view = "disparity_by_segment" if per_segment else "disparity"
    stored = db.frame(
        f"from {view} where run = $run and scheme = $scheme and basis = $basis", {"run": run, **which}
    )
    assert stored["disparate_exposure"].abs().max() > 0.001
    keys = ["segment", "group_name"] if per_segment else ["group_name"]
    assert_frame_equal(found.sort(keys), stored.sort(keys), rel_tol=0, abs_tol=1e-9)


def measured(db, engine, tables, run, **options):
    for name, frame in tables.items():
        engine.put(name, frame)
    return engine.run(db.sql(run, dialect=engine.dialect, disparity=True, countries="countries", **options))


def test_the_plain_top_k_against_the_items(db, engine, tables):
    found = measured(db, engine, tables, "plain", candidates="candidates", scheme="country")
    assert_same(found, db, "plain", scheme="country", basis="items")


def test_ranked_lists_of_each_segment_against_its_ratings(db, engine, tables):
    which = {"scheme": "continent", "basis": "ratings", "per_segment": True}
    db.rerank("plain", into="fair", tolerance=0.02, **which)
    tables["lists"] = db.frame("select user_id, item_id, rank - 1 as rank from top_k where run = 'fair'")
    found = measured(db, engine, tables, "fair", lists="lists", segments="segments", ratings="ratings")
    assert_same(found, db, "fair", **which)


def test_rank_weights_and_traffic(db, engine, tables):
    tables["traffic"] = worlds.traffic(tables["candidates"])
    options = {"k": 4, "rank_weights": "5,2,2,0.3", "traffic": tables["traffic"], "order": "score"}
    db.load_candidates(tables["candidates"], run="weighed", **options)
    which = {"scheme": "continent", "basis": "items", "per_segment": True}
    names = {"candidates": "candidates", "segments": "segments", **which}
    assert_same(measured(db, engine, tables, "weighed", traffic="traffic", **names), db, "weighed", **which)
    with pytest.raises(InputError, match="traffic="):
        measured(db, engine, {}, "weighed", **names)


@pytest.mark.parametrize(
    "change",
    [
        {"weight": -1},
        {"weight": pl.lit(None, pl.Float64)},
        {"weight": float("nan")},
        {"weight": 0},
        {"user_id": 7},
    ],
)
def test_traffic_that_a_load_would_refuse_stops_the_query(db, duckdb, tables, change):
    tables["traffic"] = worlds.traffic(tables["candidates"]).with_columns(**change)
    with pytest.raises(Exception, match=r"geofair: .*traffic"):
        measured(db, duckdb, tables, "plain", candidates="candidates", traffic="traffic")


def test_overlapping_groups_against_floors_and_caps(db, engine, tables):
    which = {"scheme": "genre", "basis": "law"}
    found = measured(db, engine, tables, "plain", candidates="candidates", groups="genres", **which)
    assert_same(found, db, "plain", **which)


@pytest.mark.parametrize("given", [{}, {"catalogue": "catalogue", "ratings": "ratings"}])
@pytest.mark.parametrize(
    ("scheme", "basis", "per_segment"),
    [("majority", "items", True), ("genre", "items", False), ("genre", "ratings", True)],
)
def test_targets_are_the_same_whether_counted_or_constants(
    db, duckdb, tables, given, per_segment, scheme, basis
):
    tables["catalogue"] = tables["catalogue"].with_columns(
        segment=pl.when(pl.col("item_id") > 90).then(pl.lit(ODD[0]))
    )
    db.load_catalogue(tables["catalogue"])
    which = {"scheme": scheme, "basis": basis, "per_segment": per_segment}
    names = {"candidates": "candidates", "groups": "genres", "segments": "segments", **given}
    assert_same(measured(db, duckdb, tables, "plain", **names, **which), db, "plain", **which)
    text = db.sql("plain", dialect="duckdb", disparity=True, countries="countries", **names, **which)
    assert ("The targets are constants" in text) == (not given)
