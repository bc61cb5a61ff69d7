"""Inside someone else's DuckDB: their connection, tables, settings and transactions."""

import duckdb
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError, StoreError
from geofair_db.store.duckdb_version import IS_DUCKDB_1
from geofair_db.store.store import ArrowStream
from tests.formats.make import fill
from tests.shop import CANDIDATES, COUNTRIES, larger, stock

STATE = """
    select name, value from duckdb_settings()
    union all select table_name, 'table' from duckdb_tables() where temporary
    union all select view_name, 'view' from duckdb_views() where temporary and not internal
    union all select database_name, 'database' from duckdb_databases()
    order by 1 asc, 2 asc
"""
ODD_SETTINGS = """
    create schema elsewhere;
    create table elsewhere.ratings as select 1 as theirs;
    create table elsewhere.geofair_runs as select 1 as theirs;
    set search_path = 'elsewhere';
    set default_order = 'desc';
    set default_null_order = 'nulls_first';
    set default_collation = 'nocase';
    set integer_division = true;
    set preserve_insertion_order = false;
    set ieee_floating_point_ops = false;
    set arrow_lossless_conversion = true;
    set arrow_output_version = '1.5';
    set arrow_output_list_view = true;
    set produce_arrow_string_view = true;
    set preserve_identifier_case = false;
    set python_enable_replacements = false;
    set TimeZone = 'Pacific/Kiritimati';
"""
OUR_NAMES = """
    create temp table ratings as select 1 as theirs;
    create temp view top_k as select 1 as theirs;
    create temp table disparity as select 1 as theirs;
    create temp table geofair_runs as select 1 as theirs;
    create temp table geofair_kinds as select 1 as theirs;
    create temp macro log2(x) as 1;
"""


@pytest.fixture
def con():
    with duckdb.connect() as connection:
        yield connection


def whole_job(db, folder):
    """Return what every kind of verb gives. Some user ids differ only in their case."""
    data = larger()
    user = pl.format(
        "{}{}",
        pl.when(pl.col("user_id") % 2 == 0).then(pl.lit("u")).otherwise(pl.lit("U")),
        pl.col("user_id") // 2,
    )
    db.load_countries(data["countries"])
    db.load_ratings(data["ratings"].with_columns(user_id=user))
    db.load_segments(data["segments"].with_columns(user_id=user))
    db.split()
    db.recommend("mostpop")
    db.load_candidates(data["candidates"].with_columns(user_id=user), run="plain")
    db.rerank("mostpop", into="fair", scheme="continent", per_segment=True)
    db.export("fair", folder / "fair.csv", replace=True)
    db.publish(folder / "copy.duckdb", replace=True)
    results = db.measure().rows(), db.gate("fair", tolerance=0.01, max_ndcg_drop=0.1).to_json()
    db.prune(keep=1)
    return *results, db.runs().drop("created_at").rows(), (folder / "fair.csv").read_text()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    with geofair_db.connect(":memory:") as db:
        return whole_job(db, tmp_path_factory.mktemp("plain"))


@pytest.mark.parametrize(
    ("setup", "schema"),
    [(ODD_SETTINGS, "main"), (OUR_NAMES, "main"), ("set lock_configuration = true", "memory")],
)
def test_their_session_changes_no_result_and_is_left_as_found(con, tmp_path, expected, setup, schema):
    if IS_DUCKDB_1 and "lock_configuration" in setup:
        pytest.skip("DuckDB 1 cannot copy a database, as publish does, while its configuration is locked")
    before = con.execute(setup).execute(STATE).fetchall()
    with geofair_db.connect(con, schema=schema) as db:
        assert whole_job(db, tmp_path) == expected
        assert db.con is con
    assert con.execute(STATE).fetchall() == before


@pytest.mark.parametrize("schema", ["main", "fairness"])
@pytest.mark.parametrize(
    ("name", "view"), [("ratings", "effectiveness"), ("ratings", "representation"), ("top_k", "disparity")]
)
def test_a_view_fails_rather_than_read_their_temporary_table(con, schema, name, view):
    db = stock(geofair_db.connect(con, schema=schema))
    db.load_ratings(CANDIDATES.select("user_id", "item_id")[::2])
    before = con.sql(f"from {schema}.{view} order by all").fetchall()
    con.execute(f"create temp table {name} as from {schema}.{name} limit 3")
    with pytest.raises(duckdb.BinderException, match=f"rename your temporary table or frame {name}"):
        con.sql(f"from {schema}.{view}")
    con.execute(f"drop table temp.{name}")
    assert con.sql(f"from {schema}.{view} order by all").fetchall() == before


def test_a_locked_setting_that_would_change_results_is_refused(con):
    con.execute("set default_order = 'desc'; set lock_configuration = true")
    with pytest.raises(StoreError, match="locked with default_order = desc"):
        stock(geofair_db.connect(con))


def test_table_is_looked_up_as_they_would_even_when_it_has_a_name_of_ours(con):
    con.register("frame", ArrowStream(CANDIDATES))
    con.execute(
        """
        create schema shop; create table shop."Tonight's lists" as from frame; set search_path = 'shop';
        create temp table ratings as select user_id, item_id from frame where item_id <> 4
        """
    )
    db = geofair_db.connect(con)
    db.load_countries(COUNTRIES)
    db.load_candidates(table='"Tonight\'s lists"', run="plain", k=2)
    db.load_ratings(table="ratings")
    assert db.measure(scheme="majority", basis="ratings")["representation"].to_list() == [2 / 3, 1 / 3]
    assert con.execute("select count(*) from temp.ratings").fetchall() == [(12,)]


@pytest.mark.parametrize(("table", "items"), [("films", 4), ("shop.films", 4), ("main.films", 3)])
def test_table_follows_their_search_path_past_a_table_of_that_name_in_main(con, table, items):
    con.register("frame", ArrowStream(COUNTRIES))
    con.execute(
        """
        create schema shop; create table shop.films as from frame;
        create table main.films as from shop.films where item_id <> 4;
        set search_path = 'shop'
        """
    )
    db = geofair_db.connect(con)
    db.load_countries(table=table)
    assert db.frame("select distinct item_id from main.item_groups").height == items


@pytest.mark.parametrize("theirs", ["table ratings", 'table "RUNS"', "view top_k", "table geofair_settings"])
def test_an_object_of_theirs_with_a_name_of_ours_is_never_replaced(con, theirs):
    con.execute(f"create {theirs} as select 42 as answer")
    with pytest.raises(StoreError, match=r"is not ours\. Pass schema="):
        stock(geofair_db.connect(con))
    assert con.execute("select count(*) from information_schema.tables").fetchall() == [(1,)]
    assert stock(geofair_db.connect(con, schema="fairness")).gate("plain", tolerance=0.4)
    assert con.execute(f"from {theirs.split()[1]}").fetchall() == [(42,)]


def test_two_schemas_hold_two_stores(con):
    one, other = (stock(geofair_db.connect(con, schema=name), run=name) for name in ("one", "other"))
    one.drop("one")
    assert other.runs()["run"].to_list() == ["other"]
    with pytest.raises(StoreError, match=r'Schema "main" .* holds no geofair_db tables'):
        geofair_db.connect(con).runs()


def test_the_store_stays_in_the_database_that_was_current_at_connect(con, tmp_path):
    con.execute(f'attach \'{tmp_path}/shop.duckdb\' as "my shop"; use "my shop"')
    db = geofair_db.connect(con)
    con.execute("use memory")
    stock(db)
    assert con.execute("select distinct database_name from duckdb_tables()").fetchall() == [("my shop",)]


def test_inside_their_transaction_reads_work_and_writes_are_refused(con, tmp_path):
    db = stock(geofair_db.connect(con))
    con.execute("begin; create table theirs as select 1 as n")
    assert db.gate("plain", tolerance=0.4)
    assert db.rerank("plain", dry_run=True).lists_changed
    with pytest.raises(StoreError, match="Commit or roll back first"):
        db.drop("plain")
    with pytest.raises(InputError):
        db.export("nothing", tmp_path / "top.csv")
    assert con.execute("commit; from theirs").fetchall() == [(1,)]
    db.drop("plain")


def test_an_aborted_transaction_of_theirs_is_left_for_them_to_end(con):
    db = stock(geofair_db.connect(con))
    con.begin()
    with pytest.raises(duckdb.Error):
        con.execute("select error('theirs')").fetchall()
    with pytest.raises(StoreError, match="Commit or roll back first"):
        db.drop("plain")
    con.rollback()


def test_a_failed_first_load_leaves_nothing_in_their_database(con):
    with pytest.raises(InputError):
        geofair_db.connect(con, schema="fair").load_candidates(pl.concat([CANDIDATES] * 2), run="twice")
    assert con.execute("from information_schema.schemata where schema_name = 'fair'").fetchall() == []


def test_a_path_can_be_used_beside_their_own_connection_to_it(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as con:
        with geofair_db.connect(tmp_path / "shop.duckdb") as db:
            stock(db)
        with geofair_db.connect(tmp_path / "shop.duckdb") as db:
            assert db.runs().height == 1
        assert con.execute("select run from runs").fetchall() == [("plain",)]


def test_a_read_only_or_closed_connection_gets_an_error_of_ours(path):
    with duckdb.connect(path, read_only=True) as con:
        db = geofair_db.connect(con)
        assert db.gate("plain", tolerance=0.4)
        with pytest.raises(geofair_db.GeofairError, match="read-only"):
            db.drop("plain")
    with pytest.raises(geofair_db.GeofairError, match="closed"):
        db.runs()


def test_the_views_give_the_same_rows_under_their_default_order(con):
    db = geofair_db.connect(con)
    fill(db)
    queries = [f"from {view} order by all asc" for view in ("effectiveness", "changes")]
    plain = [con.execute(query).fetchall() for query in queries]
    con.execute("set default_order = 'desc'; set integer_division = true")
    assert [con.execute(query).fetchall() for query in queries] == plain
