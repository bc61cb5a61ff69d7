"""Spark's measure and rerank, checked by loading their lists into a database."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from geofair_db import InputError, OutOfReachError
from geofair_db.engines import spark as on_spark
from geofair_db.engines.spark import input_stats, pool, sample
from tests.engines import worlds
from tests.engines.policies import LAW, Case
from tests.engines.worlds import ODD, in_order, lists_of
from tests.refusals import says

pytestmark = pytest.mark.xdist_group("spark")


def rows_of(frame):
    return pl.DataFrame(frame.toArrow())


@pytest.fixture
def collected(monkeypatch):
    """Record the number of rows of each frame that reaches the driver."""
    heights, collect = [], sample.collect

    def counting(frame):
        heights.append((rows := collect(frame)).height)
        return rows

    for module in (input_stats, pool, sample):
        monkeypatch.setattr(module, "collect", counting)
    return heights


def test_measure_gives_the_rows_of_the_views(db, spark):
    tables = worlds.tables(scores="whole", text_ids=True)
    traffic = worlds.traffic(tables["candidates"])
    weighing = {"rank_weights": "geometric:0.7", "traffic": spark.frame(traffic)}
    db.load_countries(tables["countries"])
    db.load_candidates(tables["candidates"], run="plain", order="score")
    db.load_candidates(tables["candidates"], run="weighed", order="score", **weighing | {"traffic": traffic})
    db.load_segments(tables["segments"])
    db.load_ratings(tables["ratings"])
    candidates, countries, segments, ratings = (
        spark.frame(tables[name]) for name in ("candidates", "countries", "segments", "ratings")
    )
    for view, found in (
        ("disparity where run = 'plain'", on_spark.measure(candidates, db, order="score")),
        ("disparity where run = 'weighed'", on_spark.measure(candidates, db, order="score", **weighing)),
        (
            "disparity_by_segment where run = 'plain'",
            on_spark.measure(candidates, countries, order="score", segments=segments, ratings=ratings),
        ),
    ):
        stored = db.frame(f"select * exclude (run) from {view}")
        assert stored["basis"].n_unique() == 2
        keys = stored.select(pl.col(pl.String)).columns
        assert_frame_equal(
            rows_of(found).sort(keys), stored.sort(keys), rel_tol=0, abs_tol=1e-9, check_dtypes=False
        )


@pytest.mark.parametrize(
    ("world", "options"),
    [
        (
            {"scores": "shared", "text_ids": True},
            {"scheme": "continent", "basis": "ratings", "per_segment": True},
        ),
        ({"scores": "flat"}, {"protect_top": 1, "max_changes": 2, "k": 6}),
    ],
)
def test_few_users_get_the_very_lists_of_rerank(db, spark, world, options):
    tables = worlds.tables(**world)
    db.load_countries(tables["countries"])
    frames = {name: spark.frame(tables[name]) for name in ("segments", "ratings") if "per_segment" in options}
    own = {name: value for name, value in options.items() if name != "per_segment"}
    lists = on_spark.repair(spark.frame(tables["candidates"]), db, order="score", **frames, **own).lists
    db.load_segments(tables["segments"])
    db.load_ratings(tables["ratings"])
    db.load_candidates(tables["candidates"], run="plain", order="score")
    assert db.rerank("plain", into="fair", **options).lists_changed > 20
    assert in_order(rows_of(lists)) == lists_of(db, "fair")


def test_a_sample_is_corrected_until_all_users_are_on_target(db, spark, collected):
    tables = worlds.tables(users=6000)
    repaired = on_spark.repair(
        spark.frame(tables["candidates"]),
        spark.frame(tables["countries"]),
        scheme="continent",
        sample_rows=40_000,
    )
    assert repaired.sampled_users < 1200 < repaired.users == 6000
    assert max(collected) < 48_000 < tables["candidates"].height / 4
    db.load_countries(tables["countries"])
    db.load_candidates(rows_of(repaired.lists).drop("model_score"), run="fair")
    found = db.measure("fair", scheme="continent").join(repaired.outcomes, on="group_name", suffix="_said")
    assert found["status"].to_list() == ["met"] * 6
    for kind in ("visibility", "exposure"):
        assert found[f"disparate_{kind}"].abs().max() <= 0.0003
        assert (found[kind] - found[f"{kind}_said"]).abs().max() < 1e-9


def test_floors_and_caps_hold_over_all_users_of_each_segment(db, spark):
    tables = worlds.tables(users=6000, seed=1)
    db.load_countries(tables["countries"])
    db.load_targets(
        worlds.ranges({"Europe": (0.3, 1), "North America": (0, 0.38)}), scheme="continent", basis="law"
    )
    repaired = on_spark.repair(
        spark.frame(tables["candidates"]),
        db,
        basis="law",
        segments=spark.frame(tables["segments"]),
        sample_rows=60_000,
    )
    assert repaired.sampled_users < 2000
    db.load_segments(tables["segments"])
    db.load_candidates(rows_of(repaired.lists).drop("model_score"), run="fair")
    found = db.measure("fair", scheme="continent", basis="law", per_segment=True)
    assert set(found["segment"]) == {*ODD[:2], "unassigned"}
    assert found.select(pl.col("disparate_visibility", "disparate_exposure") == 0).to_numpy().all()
    # The floor is met and not overshot, which would cost score for nothing.
    assert (
        found.filter(group_name="Europe").select(pl.min_horizontal("visibility", "exposure").max()).item()
        < 0.303
    )


def test_a_sample_is_corrected_to_the_shares_that_traffic_gives(db, spark):
    case = Case({"basis": "law"}, loading={"rank_weights": "geometric:0.8"})
    case.load(db, tables := case.tables(users=4000))
    weighing = case.loading | {"traffic": spark.frame(tables["traffic"])}
    repaired = on_spark.repair(
        spark.frame(tables["candidates"]), db, basis="law", sample_rows=40_000, **weighing
    )
    assert repaired.sampled_users < 1200
    db.load_candidates(rows_of(repaired.lists), run="fair", **weighing | {"traffic": tables["traffic"]})
    found = db.measure("fair", basis="law").join(
        repaired.outcomes, on=["scheme", "group_name"], suffix="_said"
    )
    found = found.join(LAW, on=["scheme", "group_name"], suffix="_asked")
    assert found["status"].to_list() == ["met"] * 4
    for kind in ("visibility", "exposure"):
        assert found[kind].is_between(found["min_share_asked"], found["max_share_asked"]).all()
        assert (found[kind] - found[f"{kind}_said"]).abs().max() < 1e-9


def test_a_floor_is_out_of_reach_only_if_it_is_so_for_all_users(db, spark):
    tables = worlds.tables(users=3000)
    db.load_countries(tables["countries"])
    db.load_targets(worlds.ranges({"Oceania": (0.9, 1)}), scheme="continent", basis="law")
    options = {"basis": "law", "protect_top": 1}
    repaired = on_spark.repair(spark.frame(tables["candidates"]), db, sample_rows=20_000, **options)
    assert repaired.sampled_users < 600
    db.load_candidates(tables["candidates"], run="plain")
    said, whole = (
        rows.row(by_predicate=pl.col("group_name") == "Oceania", named=True)
        for rows in (repaired.outcomes, db.rerank("plain", dry_run=True, **options).outcomes)
    )
    assert said["status"] == whole["status"] == "out_of_reach"
    assert said["reason"] == whole["reason"]
    assert said["visibility"] == pytest.approx(whole["visibility"], abs=0.001)


def test_a_floor_out_of_reach_is_reported_and_leaves_nothing_cached(db, spark):
    tables = worlds.tables()
    db.load_countries(tables["countries"])
    db.load_targets(worlds.ranges({"Oceania": (0.9, 1)}), scheme="continent", basis="law")
    spark.session.catalog.clearCache()
    with pytest.raises(OutOfReachError, match='Out of reach: "Oceania" has visibility 0'):
        on_spark.rerank(spark.frame(tables["candidates"]), db, basis="law", strict=True)
    assert spark.session._jsparkSession.sharedState().cacheManager().isEmpty()
    with pytest.warns(UserWarning, match='Out of reach: "Oceania"'):
        on_spark.rerank(spark.frame(tables["candidates"]), db, basis="law")


def test_only_the_lists_are_left_cached_and_the_source_is_read_once(spark, tmp_path):
    tables, session = worlds.tables(), spark.session
    session.catalog.clearCache()
    tables["candidates"].write_parquet(source := tmp_path / "candidates.parquet")
    candidates = session.sql(f"with given as (from parquet.`{source}`) select * from given").persist()
    candidates.count()
    source.unlink()
    before = session._jsc.getPersistentRDDs().size()
    lists = on_spark.rerank(candidates, tables["countries"])
    assert candidates.storageLevel.useMemory and lists.storageLevel.useMemory
    assert session._jsc.getPersistentRDDs().size() == before + 1
    lists.unpersist(blocking=True)
    assert session._jsc.getPersistentRDDs().size() == before
    candidates.unpersist()


def test_the_trials_read_the_pool_and_not_the_source(db, spark, monkeypatch, tmp_path):
    tables, plain = worlds.tables(), pool.SparkPool.plain
    tables["candidates"].write_parquet(source := tmp_path / "candidates.parquet")

    def then_remove_the_source(self, trial):
        tally = plain(self, trial)
        source.unlink()
        return tally

    monkeypatch.setattr(pool.SparkPool, "plain", then_remove_the_source)
    lists = on_spark.rerank(spark.session.read.parquet(str(source)), tables["countries"])
    gaps = rows_of(on_spark.measure(lists, tables["countries"], scheme="majority"))["disparate_exposure"]
    assert not source.exists() and gaps.abs().max() < 0.001
    lists.unpersist()


def test_a_service_that_refuses_to_cache_gets_the_same_lists(db, spark, monkeypatch):
    from pyspark.errors import AnalysisException

    def refuse(*_):
        raise AnalysisException("PERSIST TABLE is not supported")

    tables = worlds.tables()
    candidates = spark.frame(tables["candidates"])
    for method in ("persist", "cache", "unpersist"):
        monkeypatch.setattr(type(candidates), method, refuse)
    db.load_countries(tables["countries"])
    db.load_candidates(tables["candidates"], run="plain")
    db.rerank("plain", into="fair")
    assert in_order(rows_of(on_spark.rerank(candidates, db))) == lists_of(db, "fair")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop("item_id"), "no column item_id"),
        (lambda rows: rows.drop("score"), "neither a column score nor a column rank"),
        (lambda rows: rows.cast({"user_id": pl.Float64}), "Cast it to bigint or string"),
        (lambda rows: rows.clear(), "no rows"),
        (lambda rows: pl.concat([rows, rows.filter(user_id=7)]), 'repeats an item .*user "?7'),
        (lambda rows: rows.with_columns(pl.col("score").round()), "tied with an item left out"),
        (lambda rows: rows.with_columns(pl.col("item_id") + 1000), "0.0% of the top-k slots have a label"),
    ],
)
def test_measure_refuses_a_frame_that_would_give_a_wrong_figure(spark, change, message):
    tables = worlds.tables()
    with pytest.raises(InputError, check=says(message)):
        on_spark.measure(spark.frame(change(tables["candidates"])), tables["countries"], allow_mismatch=True)


def test_a_fault_outside_the_sample_is_refused_if_it_reaches_a_list(spark, monkeypatch):
    tables, draw = worlds.tables(), sample.Sampler.draw
    monkeypatch.setattr(sample.Sampler, "draw", lambda self: draw(self).filter(pl.col("user_id") != 7))
    twice = pl.concat([tables["candidates"], tables["candidates"].filter(user_id=7)])
    with pytest.raises(InputError, match="user 7 has an item twice"):
        on_spark.measure(spark.frame(twice), tables["countries"])


@pytest.mark.parametrize("verb", [on_spark.measure, on_spark.repair])
def test_ties_and_a_target_for_nobody_are_refused_as_in_one_call(db, spark, verb):
    tables = worlds.tables(scores="whole")
    db.load_countries(tables["countries"])
    db.load_targets(
        worlds.ranges({"US": (0, 0.4)}).with_columns(segment=pl.lit("fr")), scheme="majority", basis="law"
    )
    candidates, segments = spark.frame(tables["candidates"]), spark.frame(tables["segments"])
    with pytest.raises(InputError, match='order="score"'):
        verb(candidates, db, basis="items")
    with pytest.raises(InputError, match='segments that no user has: "fr"'):
        verb(candidates, db, basis="law", segments=segments, order="score")
