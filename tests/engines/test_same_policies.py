"""One suite of policies for all engines. That of dbt runs them too."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from geofair_db import InputError
from geofair_db.engines import spark as on_spark
from geofair_db.warehouse import specs
from tests.engines import worlds
from tests.engines.policies import NAMES, POLICIES
from tests.engines.worlds import in_order, lists_of, prices_of


@pytest.fixture(params=POLICIES)
def case(request):
    return POLICIES[request.param]


def assert_figures(found, db, run, case):
    view = "disparity_by_segment" if case.asked.get("per_segment") else "disparity"
    schemes = db.frame("from rerank_outcomes where run = 'fair'")["scheme"].unique()
    stored = db.frame(f"from {view} where run = ? and basis = ?", [run, case.asked["basis"]])
    stored = stored.filter(pl.col("scheme").is_in(schemes.implode())).select(found.columns)
    keys = stored.select(pl.col(pl.String)).columns
    assert stored["scheme"].n_unique() == len(schemes) and "disparate_exposure" in found
    assert_frame_equal(found.sort(keys), stored.sort(keys), rel_tol=0, abs_tol=1e-9, check_dtypes=False)


def test_the_select_gives_the_lists_and_the_figures(copy_of, engine, case, monkeypatch, tmp_path, request):
    db, tables = copy_of(case.fitted)
    if engine.dialect == "spark" and case.asked.get("per_segment"):
        request.getfixturevalue("compiling_spark")
    engine.put_all(tables)
    names = NAMES | {"dialect": engine.dialect}
    engine.put("prices", prices_of(db, "fair", tmp_path))
    for far_apart in (-1, 1e99) if engine.dialect == "duckdb" else (specs.FAR_APART,):
        monkeypatch.setattr(specs, "FAR_APART", far_apart)
        for prices in (None, "prices"):
            assert in_order(engine.run(db.sql("fair", prices=prices, **names))) == lists_of(db, "fair")
    # Spark takes long to plan this query, and the kind of loss has no part in it.
    if engine.dialect == "spark" and not case.loading:
        return
    names |= {"traffic": "traffic" if case.traffic else None}
    names |= {"order": None if "rank" in tables["candidates"] else "score"}
    measured = engine.run(db.sql("fair", disparity=True, **names))
    assert_figures(measured.drop("run"), db, "plain", case)


@pytest.mark.xdist_group("spark")
def test_spark_gives_the_lists_and_the_figures(copy_of, spark, case):
    db, tables = copy_of(case.fitted)
    asked = {name: value for name, value in case.asked.items() if name != "per_segment"}
    beside = case.loading | {
        "segments": spark.frame(tables["segments"]) if "per_segment" in case.asked else None,
        "traffic": spark.frame(tables["traffic"]) if case.traffic else None,
    }
    candidates = spark.frame(tables["candidates"])
    beside["order"] = "score" if "rank" not in tables["candidates"] else None
    lists = on_spark.repair(candidates, db, **asked, **beside).lists
    assert in_order(pl.DataFrame(lists.toArrow())) == lists_of(db, "fair")
    measured = on_spark.measure(candidates, db, basis=asked["basis"], scheme=asked.get("scheme"), **beside)
    assert_figures(pl.DataFrame(measured.toArrow()), db, "plain", case)


@pytest.mark.xdist_group("spark")
@pytest.mark.parametrize("allow_mismatch", [False, True])
def test_spark_refuses_to_repair_candidates_whose_ids_match_no_label(spark, allow_mismatch):
    tables = worlds.tables()
    candidates = spark.frame(tables["candidates"].with_columns(pl.col("item_id") + 1000))
    with pytest.raises(InputError, match="Make the ids agree" if allow_mismatch else "None is in both"):
        on_spark.repair(candidates, tables["countries"], allow_mismatch=allow_mismatch, allow_unlabelled=True)


@pytest.mark.xdist_group("spark")
@pytest.mark.parametrize("order", [None, "rank"])
def test_spark_offers_only_ways_out_of_ties_that_it_takes(spark, order):
    tables = worlds.tables(scores="whole")
    with pytest.raises(
        InputError, match=r'Add a column rank, or pass order="score" to let the ids choose\.$'
    ):
        on_spark.measure(spark.frame(tables["candidates"]), tables["countries"], order=order)


@pytest.mark.parametrize(("masked_rows", "kept"), [(2, 3), (1, 4)])
def test_spark_takes_a_mild_constant_for_a_mask_if_a_load_does(spark, masked_rows, kept):
    scores = [0.3, 0.2, 0.1, *[-100.0] * masked_rows]
    candidates = pl.DataFrame({"user_id": 1, "item_id": range(len(scores)), "score": scores})
    countries = pl.DataFrame({"item_id": range(5), "country": ["FR", "US", "US", "US", "US"]})
    frames = [spark.session.createDataFrame(frame.to_arrow()) for frame in (candidates, countries)]
    rows = on_spark.measure(*frames, scheme="country", basis="items").where("group_name = 'FR'").collect()
    assert rows[0]["visibility"] == pytest.approx(1 / kept)
