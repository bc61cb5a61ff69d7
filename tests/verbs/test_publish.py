import duckdb
import pytest

import geofair_db
from geofair_db import GeofairError, InputError, StoreError
from tests.shop import CANDIDATES, contents, listing, stock
from tests.store.processes import holding


def test_the_copy_holds_even_the_rows_that_are_only_in_the_log(tmp_path):
    path, copy = tmp_path / "shop.duckdb", tmp_path / "copy.duckdb"
    with geofair_db.connect(path) as db:
        stock(db)._store.execute("create table titles as select 'Ran' as title")
        path.chmod(0o640)
        assert (tmp_path / "shop.duckdb.wal").stat().st_size
        assert db.publish(copy).runs == 1
    assert contents(copy) == contents(path)
    assert copy.stat().st_mode & 0o777 == 0o440
    assert listing(tmp_path) == ["copy.duckdb", "shop.duckdb"]


def test_a_dashboard_keeps_the_old_copy_and_blocks_nobody(geofair, path, tmp_path):
    with geofair_db.connect(path) as db:
        db.publish(copy := tmp_path / "copy.duckdb")
    with holding(copy, read_only=True) as dashboard:
        assert geofair("rerank", path, "plain", "--into", "fair")[0] == 0
        assert geofair("publish", path, copy)[0] == 2
        assert geofair("publish", path, copy, "--replace")[0] == 0
        assert dashboard.ask("select count(*) from runs") == [(1,)]
        assert geofair("gate", copy, "fair", "--tolerance", 0.2)[0] == 0


def test_a_dashboard_sees_the_new_copy_once_it_has_closed_every_connection(db, tmp_path):
    def runs():
        with duckdb.connect(copy, read_only=True) as con:
            return len(con.sql("from runs").fetchall())

    stock(db).publish(copy := tmp_path / "copy.duckdb")
    with duckdb.connect(copy, read_only=True):
        db.rerank("plain", into="fair")
        db.publish(copy, replace=True)
        assert runs() == 1
    assert runs() == 2


FAMILY = """
    create sequence numbers;
    create table studios (id integer primary key default nextval('numbers'));
    create table "genre tree" (
        id integer primary key, twice as (2 * id), studio integer references studios (id),
        parent integer references "genre tree" (id), sequel_of integer references "genre tree" (id)
    );
    create table a_film (genre integer references "genre tree" (id));
    insert into studios default values;
    insert into "genre tree" values (9, 1, null, null);
    insert into "genre tree" values (5, 1, 9, null), (6, null, 9, 9);
    insert into "genre tree" values (1, null, 9, 5);
    insert into a_film values (1), (1);
    alter table a_film add column note varchar;
    alter table a_film add column stars struct(most integer) default {'most': 5};
    update a_film set stars = {'most': 3};
    create table nothing_yet (n integer, twice as (2 * n));
"""


def test_a_table_with_a_foreign_key_to_itself_is_published_and_outlasts_a_prune(path, tmp_path):
    copy = tmp_path / "copy.duckdb"
    with duckdb.connect(path) as con:
        con.execute(FAMILY)

    def state(file):
        with duckdb.connect(file, read_only=True) as con:
            tables = [name for (name,) in con.sql("select table_name from duckdb_tables()").fetchall()]
            rows = {name: con.sql(f'from "{name}" order by all').fetchall() for name in tables}
            return rows, con.sql("select sql, comment from duckdb_tables() order by all").fetchall()

    before = state(path)
    for _ in range(2):
        with geofair_db.connect(path) as db:
            db.publish(copy, replace=True)
            db.prune()
        assert state(path) == state(copy) == before
    assert len(before[0]["genre tree"]) == 4


def test_the_copy_refuses_writes(db, tmp_path):
    stock(db).publish(tmp_path / "copy.duckdb")
    with geofair_db.connect(tmp_path / "copy.duckdb") as copy:
        assert copy.measure().equals(db.measure())
        assert copy._store.value("select max(tags['storage_version']) from duckdb_databases()") == "v1.4.0+"
        with pytest.raises(StoreError, match="is read-only"):
            copy.load_candidates(CANDIDATES, run="more")


def test_a_copy_never_takes_the_place_of_the_original_or_meets_a_stray_log(tmp_path):
    with geofair_db.connect(tmp_path / "shop.duckdb") as db:
        stock(db)
        for name in ("shop.duckdb", "shop.duckdb.wal"):
            with pytest.raises(InputError, match="the database itself or its write-ahead log"):
                db.publish(tmp_path / name, replace=True)
        (tmp_path / "copy.duckdb.wal").write_text("of another database")
        with pytest.raises(StoreError, match="log of another database"):
            db.publish(tmp_path / "copy.duckdb")
    assert not (tmp_path / "copy.duckdb").exists()


def test_an_encrypted_database_is_not_copied_in_the_clear(tmp_path):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as con:
        try:
            con.execute("set force_mbedtls_unsafe = 'true'")
            con.execute(f"attach '{tmp_path}/secret.duckdb' as secret (encryption_key 'key'); use secret")
        except duckdb.Error:
            pytest.skip("this DuckDB cannot encrypt")
        with pytest.raises(GeofairError, match="is encrypted"):
            stock(geofair_db.connect(con)).publish(tmp_path / "copy.duckdb")
    assert not (tmp_path / "copy.duckdb").exists()
