"""Loading from a real PostgreSQL server, and exporting to it."""

import traceback
import uuid

import polars as pl
import pytest

import geofair_db
from geofair_db import GeofairError
from tests.engines import servers, worlds
from tests.engines.servers import PASSWORD
from tests.engines.worlds import in_order, lists_of
from tests.refusals import says

pytestmark = pytest.mark.xdist_group("postgres")


@pytest.fixture
def loaded(db):
    tables = worlds.tables()
    db.load_countries(tables["countries"])
    db.load_candidates(tables["candidates"], run="plain")
    db.rerank("plain", into="fair")
    return db


def test_a_table_and_a_query_load_as_the_frames_do(loaded, postgres):
    postgres.put("Odd; name", worlds.tables()["candidates"].with_columns(unread=pl.lit(b"\xff")))
    loaded.load_candidates(postgres.url, table='public."Odd; name"', run="table")
    loaded.load_candidates(postgres.url, query='select 1, 1, * from "Odd; name" -- all\n;', run="query")
    assert lists_of(loaded, "table") == lists_of(loaded, "query") == lists_of(loaded, "plain")


def test_the_types_of_a_warehouse_arrive_whole(db, postgres):
    someone = str(uuid.UUID(int=7))
    postgres.execute(
        "create type origin as enum ('NA', 'FR')",
        'create table rated (user_id uuid, item_id char(6), rating numeric(3, 1), "timestamp" timestamptz)',
        f"insert into rated values ('{someone}', '007', 4.5, '1970-01-01 01:00:10+01')",
        "create table films (item_id varchar(9), country origin[])",
        "insert into films values ('007', '{NA,FR}'), ('8', null)",
    )
    db.load_ratings(postgres.url, table="rated")
    db.load_countries(postgres.url, table="films")
    assert db._store.rows("select user_id, item_id, rating, timestamp from ratings") == [
        (someone, "007", 4.5, 10)
    ]
    assert db._store.rows(
        "select item_id, group_name, weight from item_groups where scheme = 'country' order by all"
    ) == [
        ("007", "FR", 0.5),
        ("007", "NA", 0.5),
        ("8", "unknown", 1),
    ]


def test_a_query_that_fails_halfway_loads_nothing(loaded, postgres):
    query = (
        "select n as user_id, 1 as item_id, 1 / (1500000 - n) as score from generate_series(1, 1500000) as n"
    )
    with pytest.raises(GeofairError, match="division by zero"):
        loaded.load_candidates(postgres.url, query=query, run="half")
    assert loaded._store.rows("select run from runs order by run") == [("fair",), ("plain",)]


def test_a_query_cannot_write(db, postgres):
    postgres.execute("create sequence counter")
    with pytest.raises(GeofairError, match="read-only transaction"):
        db.load_candidates(
            postgres.url, query="select nextval('counter') as user_id, 1 as item_id, 1 as score", run="r"
        )


def test_export_makes_a_table_and_replaces_it_only_on_request(loaded, postgres):
    assert loaded.export("plain", postgres.url, table="Lists").rows == len(lists_of(loaded, "plain"))
    postgres.execute("create view shown as select * from lists")
    with pytest.raises(GeofairError, match="Pass replace=True"):
        loaded.export("fair", postgres.url, table="lists")
    assert in_order(postgres.run("select * from shown")) == lists_of(loaded, "plain")
    loaded.export("fair", postgres.url, table="public.lists", replace=True)
    assert in_order(postgres.run("select * from shown")) == lists_of(loaded, "fair")


def test_a_reader_keeps_the_old_lists_and_does_not_hold_up_the_export(loaded, postgres):
    loaded.export("plain", postgres.url, table="lists")
    reader = servers.Postgres(postgres.url, None)
    with reader.cursor.connection, reader.cursor:
        reader.execute("begin isolation level repeatable read")
        assert reader.run("select 1 from lists limit 1").height == 1
        loaded.export("fair", f"{postgres.url}?options=-c%20lock_timeout%3D5s", table="lists", replace=True)
        assert in_order(reader.run("select * from lists")) == lists_of(loaded, "plain")
        reader.execute("commit")
        assert in_order(reader.run("select * from lists")) == lists_of(loaded, "fair")


@pytest.mark.parametrize(
    "types", ["bigint, item_id bigint, rank integer", "numeric, item_id text, rank smallint"]
)
def test_a_table_of_the_users_own_is_filled_whole_or_not_at_all(loaded, postgres, types):
    postgres.execute(f"create table lists (user_id {types}, made date default current_date)")
    loaded.export("plain", postgres.url, table="lists", replace=True)
    postgres.execute("alter table lists add check (user_id < 100) not valid")
    with pytest.raises(GeofairError, match="violates check constraint"):
        loaded.export("fair", postgres.url, table="lists", replace=True)
    kept = postgres.run("select user_id::bigint, item_id::bigint, rank from lists where made is not null")
    assert in_order(kept) == lists_of(loaded, "plain")


def test_an_export_under_row_level_security_is_refused_with_the_reason(loaded, postgres):
    loaded.export("plain", postgres.url, table="lists")
    postgres.execute(
        f"create role tenant login password '{PASSWORD}'",
        "grant usage on schema public to tenant",
        "grant all on lists to tenant",
        "alter table lists enable row level security",
        "create policy own on lists using (user_id < 5) with check (true)",
    )
    with pytest.raises(GeofairError, match="row-level security for this role, so old rows"):
        loaded.export("fair", postgres.url.replace("analyst", "tenant"), table="lists", replace=True)
    assert in_order(postgres.run("select * from lists")) == lists_of(loaded, "plain")


def test_prices_go_to_a_table_that_the_select_reads(loaded, postgres):
    for name, frame in worlds.tables().items():
        postgres.put(name, frame)
    for _ in range(2):
        loaded.export("fair", postgres.url, table="prices", prices=True, replace=True)
    select = loaded.sql(
        "fair", dialect="postgres", candidates="candidates", countries="countries", prices="prices"
    )
    assert in_order(postgres.run(select)) == lists_of(loaded, "fair")
    with pytest.raises(GeofairError, match="has no column user_id"):
        loaded.export("fair", postgres.url, table="prices", replace=True)
    postgres.execute("delete from prices")
    with pytest.raises(Exception, match="geofair: the table of prices does not hold exactly"):
        postgres.run(select)


def test_a_table_that_holds_something_else_is_left_alone(loaded, postgres):
    postgres.put("lists", pl.DataFrame({"user_id": [1], "item_id": [2], "rating": [5]}))
    with pytest.raises(GeofairError, match="has no column rank"):
        loaded.export("fair", postgres.url, table="lists", replace=True)
    assert postgres.run("select * from lists").rows() == [(1, 2, 5)]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("analyst:{secret}x@{server}/postgres", "password authentication failed"),
        ("analyst:{secret}@{closed}/postgres", "Connection refused"),
        ("analyst:{secret}@{server}/{secret}", 'database "\\*\\*\\*" does not exist'),
        (
            "analyst:{secret}@{server}/postgres",
            'relation "absent.lists" does not exist|schema "absent" does not',
        ),
        ("analyst:{secret}%zz@{server}/postgres", "write @ as %40"),
        ("analyst@{server}/postgres?password=a&{secret}", "write @ as %40"),
        ("analyst:{secret}@{server}/postgres?sslmode=requir", "does not know the value of sslmode"),
        (
            "analyst:{secret}@{server}/postgres?connect_timeout=x",
            "does not know the value of connect_timeout",
        ),
        ("analyst:{secret}@{server}/postgres?ssl_mode=require", "does not know the option ssl_mode"),
        ("analyst@{server}/postgres?password=a&{secret}=b", "write @ as %40"),
        ("analyst:{secret}@[{server}", "write @ as %40"),
        # Unchecked, the driver would take all before the slash for a host and a port.
        ("{closed}/{secret}@{server}/postgres", "write @ as %40"),
    ],
)
def test_no_message_and_no_traceback_shows_the_password(loaded, postgres, url, message):
    server, closed = (
        postgres.url.partition("@")[2].removesuffix("/postgres"),
        f"127.0.0.1:{servers.free_port()}",
    )
    url = "postgresql://" + url.format(secret=PASSWORD, server=server, closed=closed)
    for verb in (
        lambda: loaded.load_ratings(url, table="absent.lists"),
        lambda: loaded.export("fair", url, table="absent.lists"),
    ):
        with pytest.raises(GeofairError, check=says(message)) as caught:
            verb()
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_the_file_and_the_output_hold_no_password(geofair, postgres, tmp_path):
    postgres.put("candidates", worlds.tables()["candidates"])
    file = tmp_path / "recs.duckdb"
    results = [
        geofair("load-candidates", file, postgres.url, "--table", "candidates", "--run", "plain"),
        geofair("export", file, "plain", postgres.url, "--table", "copied"),
    ]
    assert [code for code, _, _ in results] == [0, 0]
    with geofair_db.connect(file) as db:
        assert PASSWORD not in str([results, db._store.rows("from geofair_runs")])
    assert PASSWORD.encode() not in file.read_bytes()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("postgresql://127.0.0.1:{port}/db", {}, "--table NAME or --query SELECT"),
        ("postgres://127.0.0.1:{port}/db", {"table": "a", "query": "b"}, "--table NAME or --query SELECT"),
        (None, {"table": "postgresql://me:pw@127.0.0.1/db"}, "^Give the URL as the source"),
        ("ratings.csv", {"query": "select 1"}, "one SELECT that reads the table source"),
    ],
)
def test_a_url_goes_with_one_table_or_query(db, source, options, message):
    with pytest.raises(GeofairError, check=says(message)):
        db.load_ratings(source and source.format(port=servers.free_port()), **options)
