"""Each engine's page works as it is written. That of dbt is run in test_dbt.py."""

import polars as pl
import pytest

import geofair_db
from tests.engines.pages import run_page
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
