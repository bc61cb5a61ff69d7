"""Each engine's page works as it is written. That of dbt is run in test_dbt.py."""

import re
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import geofair_db
from tests.engines import worlds
from tests.engines.pages import ROOT, run_commands, run_page
from tests.engines.worlds import in_order, lists_of


def test_plain_sql(tmp_path):
    _, names = run_page("sql.md", tmp_path)
    with names["warehouse"] as warehouse:
        stored = pl.DataFrame(warehouse.sql("from films.top_k where run = 'fair'"))
        assert in_order(pl.DataFrame(warehouse.table("lists"))) == in_order(stored)


@pytest.mark.xdist_group("postgres")
def test_postgres(tmp_path, postgres):
    run_page("postgres.md", tmp_path, postgres.programs, WAREHOUSE=postgres.url)
    with geofair_db.connect(tmp_path / "films.duckdb") as db:
        for table in ("served", "reranked"):
            assert in_order(postgres.run(f"select * from {table}")) == lists_of(db, "fair")


@pytest.mark.xdist_group("trino")
def test_the_loop_on_any_warehouse(tmp_path, trino):
    page = (ROOT / "docs/warehouses.md").read_text()
    quota, sample, fit, count, gate, make_up = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    tables = worlds.tables(users=30_000, depth=25)
    trino.put("candidates", tables["candidates"])
    tables["countries"].drop("position").write_csv(tmp_path / "countries.csv")
    (tmp_path / "quota.csv").write_text(quota)

    def serve():
        trino.put("item_prices", pl.read_parquet(tmp_path / "item_prices.parquet"))
        return trino.run((tmp_path / "lists.sql").read_text())

    trino.run(sample).write_parquet(tmp_path / "sample.parquet")
    run_commands(fit, tmp_path)
    lists = serve()
    # Some users come back on the second day.
    impressions = pl.concat(
        [
            lists.with_columns(day=date(2026, 3, 1)),
            lists.filter(pl.col("user_id") % 3 == 0).with_columns(day=date(2026, 3, 2)),
        ]
    )
    trino.put("impressions", impressions)
    trino.run(count).write_parquet(tmp_path / "counts.parquet")
    run_commands(gate, tmp_path)

    with geofair_db.connect(tmp_path / "films.duckdb") as db:
        assert in_order(lists.filter(pl.col("user_id") % 10 == 0)) == lists_of(db, "fair")
        assert not db.gate("sample", basis="quota", tolerance=0.01)
        db.load_log(impressions, run="full")
        counted, full = (
            db.measure(run, basis="quota").select("group_name", "visibility", "exposure")
            for run in ("served", "full")
        )
        assert_frame_equal(counted, full, rel_tol=0, abs_tol=1e-12)
    assert 100 * pl.read_parquet(tmp_path / "counts.parquet").height < impressions.height

    # The same query serves the next fit.
    run_commands(make_up, tmp_path)
    with geofair_db.connect(tmp_path / "films.duckdb") as db:
        assert in_order(serve().filter(pl.col("user_id") % 10 == 0)) == lists_of(db, "fair")


@pytest.mark.xdist_group("spark")
def test_spark(tmp_path, compiling_spark, monkeypatch):
    spark = compiling_spark
    # Spark's own process does not follow a change of folder.
    for kind, method in ((spark.session.read, "csv"), (spark.session.range(1).write, "parquet")):
        plain = getattr(type(kind), method)
        monkeypatch.setattr(
            type(kind),
            method,
            lambda self, path, plain=plain, **options: plain(self, str(tmp_path / path), **options),
        )
    _, names = run_page("spark.md", tmp_path)
    europe = names["repaired"].outcomes.row(by_predicate=pl.col("group_name") == "Europe", named=True)
    assert europe["visibility_before"] < 0.3 <= min(europe["visibility"], europe["exposure"])
    assert pl.read_parquet(tmp_path / "lists.parquet" / "*.parquet").height == 10 * names["repaired"].users
