import duckdb
import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError, StoreError
from geofair_db.store.duckdb_version import IS_DUCKDB_1
from tests.shop import CANDIDATES, age, contents, listing, stock
from tests.stores import remembered

THEIRS = """
    create schema sales;
    create type mood as enum ('glad', 'sad');
    create sequence numbers;
    create table people (id integer primary key default nextval('numbers'), feeling mood, twice as (2 * id));
    insert into people (feeling) values ('glad'), ('sad');
    create table orders (person integer references people (id));
    insert into orders values (2);
    create index by_person on orders (person);
    create view sales.gaps as select * from main.disparity;
    create macro plus(a) as a + 1;
    comment on table people is 'Ours';
    comment on column people.feeling is 'How they feel';
    comment on column disparity.exposure is 'A note of theirs on a view of ours';
"""
COMMENTS = """
    select table_name, comment from duckdb_tables()
    union all select view_name, comment from duckdb_views() where not internal
    union all select column_name, comment from duckdb_columns() where comment is not null
    order by all
"""
VERSION = "select tags['storage_version'] from duckdb_databases() where path is not null"


@remembered
def four_runs(db):
    age(stock(db), days=30)
    for run, days in (("bpr_1", 20), ("bpr_2", 10), ("bpr_3", 0)):
        db.load_candidates(CANDIDATES, run=run)
        age(db, days, run)


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        ({}, []),
        ({"older_than": 15}, ["plain", "bpr_1"]),
        ({"older_than": 31}, []),
        ({"keep": 1}, ["plain", "bpr_1", "bpr_2"]),
        ({"keep": 9}, []),
        ({"keep": 3, "older_than": 5}, ["plain"]),
        ({"keep": 1, "match": "bpr_*"}, ["bpr_1", "bpr_2"]),
    ],
)
def test_prune_deletes_the_runs_asked_for_and_no_others(db, options, gone):
    assert list(four_runs(db).prune(**options, dry_run=True).runs) == gone
    assert db.runs().height == 4
    assert list(db.prune(**options).runs) == gone
    assert set(db.runs()["run"]) == {"plain", "bpr_1", "bpr_2", "bpr_3"} - set(gone)


@pytest.mark.parametrize(
    "options", [{"keep": -1}, {"older_than": -1}, {"older_than": np.nan}, {"match": "*"}]
)
def test_a_senseless_choice_deletes_nothing(db, options):
    with pytest.raises(InputError):
        stock(db).prune(**options)
    assert db.runs().height == 1


def test_prune_gives_back_space_from_the_middle_of_the_file(path):
    small, users = path.stat().st_size, 100_000
    bulk = pl.DataFrame({"user_id": np.arange(4 * users) // 4, "item_id": np.tile([1, 2, 3, 4], users)})
    for run in ("bulk_old", "bulk_new"):
        with geofair_db.connect(path) as db:
            db.load_candidates(bulk.with_columns(score=np.random.default_rng(0).random(4 * users)), run=run)
    full = path.stat().st_size
    with geofair_db.connect(path) as db:
        figures = db.measure("bulk_new")
        done = db.prune(keep=1)
        assert db.measure("bulk_new").equals(figures)
    assert (done.size_before, done.size_after) == (full, path.stat().st_size)
    assert done.size_after < small + 0.6 * (full - small)
    assert listing(path.parent) == [path.name]


def test_prune_keeps_all_that_is_theirs(path):
    with duckdb.connect(path) as con:
        comments = con.execute(THEIRS).execute(COMMENTS).fetchall()
    path.chmod(0o640)
    (link := path.with_name("link.duckdb")).symlink_to(path)
    before, file = contents(path), path.stat().st_ino
    with geofair_db.connect(link) as db:
        db.prune()
    assert path.stat().st_ino != file
    assert (contents(path), path.stat().st_mode & 0o777, link.is_symlink()) == (before, 0o640, True)
    with duckdb.connect(path) as con:
        assert con.execute(COMMENTS).fetchall() == comments
        assert con.execute(VERSION).fetchall() == [("v1.4.0+",)]
        assert con.execute("select plus(nextval('numbers')), count(*) > 0 from sales.gaps").fetchall() == [
            (4, True)
        ]
        with pytest.raises(duckdb.ConstraintException):
            con.execute("insert into orders values (9)")


def test_a_file_of_their_making_keeps_its_storage_version(tmp_path):
    path = tmp_path / "theirs.duckdb"
    with duckdb.connect(path) as con:
        version = con.execute("create table a (n integer)").execute(VERSION).fetchall()
    with geofair_db.connect(path) as db:
        stock(db).prune()
        assert db._store.rows(VERSION) == version != [("v1.4.0+",)]


@pytest.mark.skipif(IS_DUCKDB_1, reason="DuckDB 1 has no triggers")
def test_a_file_is_left_if_a_copy_would_lose_something(tmp_path):
    path = tmp_path / "theirs.duckdb"
    with duckdb.connect(path) as con:
        con.execute("create table a (n integer); create table b (n integer)")
    with geofair_db.connect(path) as db:
        stock(db).prune()
        db.load_candidates(CANDIDATES, run="more")
        db._store.execute(
            "create trigger noted after insert on a for each statement insert into b values (1)"
        )
        with pytest.raises(StoreError, match=r'Deleted 1 run, but could not shrink .*the trigger "noted"\.$'):
            db.prune(keep=1)
    with duckdb.connect(path) as con:
        assert con.execute("insert into a values (1); from b").fetchall() == [(1,)]


def test_writes_after_a_prune_reach_the_new_file(path):
    with geofair_db.connect(path) as db:
        db.prune(keep=0)
        db.load_candidates(CANDIDATES, run="later")
    with geofair_db.connect(path) as db:
        assert db.runs()["run"].to_list() == ["later"]


@pytest.mark.parametrize("borrowed", [True, False])
def test_the_file_is_never_swapped_under_another_connection(path, borrowed):
    with duckdb.connect(path) as con:
        if borrowed:
            assert geofair_db.connect(con).prune(keep=0).size_after is None
        else:
            with geofair_db.connect(path) as db, pytest.raises(StoreError, match="another connection"):
                db.prune(keep=0)
        con.execute("create table later as select 1 as n")
    with duckdb.connect(path) as con:
        assert con.execute("select n, (select count(*) from runs) from later").fetchall() == [(1, 0)]
