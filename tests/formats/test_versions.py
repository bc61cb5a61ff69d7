import lzma

import duckdb
import pytest

import geofair_db
from geofair_db.store.schema import FORMAT_VERSION
from geofair_db.store.sqltext import identifier, statements
from tests.formats.make import fill, packed
from tests.shop import CANDIDATES, EXPOSURE_GAP, stock

RUNS = {1: ["plain", "fair"], 2: ["plain", "fair", "weighed", "served"]}
RUNS[3] = RUNS[2]
RELEASED = [version for version in RUNS if packed(version).exists()]
COLUMNS = """
    select table_name, column_index, column_name, data_type, is_nullable, column_default
    from duckdb_columns() semi join duckdb_tables() using (table_oid) order by all
"""


def unpacked(version, folder):
    """Return a file of this format: the one kept at its release, or a new one if it is not released yet."""
    path = folder / "old.duckdb"
    if version == FORMAT_VERSION and version not in RELEASED:
        with geofair_db.connect(path) as db:
            fill(db)
    else:
        path.write_bytes(lzma.decompress(packed(version).read_bytes()))
    return path


def objects(store):
    """Return the names of the tables and views, and the columns of the tables."""
    names = f"""
        select table_name, table_type from information_schema.tables
        where table_catalog = '{store.ns.catalog}' order by all
    """
    return store.rows(names), store.rows(COLUMNS)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_file_of_every_format_version_can_be_read_and_written(version, tmp_path):
    with geofair_db.connect(unpacked(version, tmp_path)) as db:
        assert db.runs()["run"].to_list() == RUNS[version]
        assert db.gate("plain", tolerance=0).largest_gap == pytest.approx(EXPOSURE_GAP)
        assert db._store.value("select count(distinct run) from disparity_history") == 1 + len(RUNS[version])
        db.load_candidates(CANDIDATES, run="new", k=2)
        db.rerank("new", into="lawful", scheme="union", basis="law")
        assert db.gate("lawful", tolerance=0)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_a_migrated_file_has_the_tables_and_views_of_a_new_one_and_no_other(version, db, tmp_path):
    with geofair_db.connect(unpacked(version, tmp_path)) as old:
        old.drop("plain")
        assert objects(old._store) == objects(stock(db)._store), "sql/migrations lacks a step."


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_the_overlay_shows_the_tables_that_the_migration_writes(version, tmp_path):
    def tables(store):
        found = {
            table: store.con.sql(f"from {store.ns}.{table} order by all") for table in statements("schema")
        }
        return {table: (rows.columns, rows.types, rows.fetchall()) for table, rows in found.items()}

    with geofair_db.connect(unpacked(version, tmp_path)) as db:
        with db._store.reading():
            shown = tables(db._store)
        with db._store.writing():
            assert tables(db._store) == shown


@pytest.mark.parametrize("state", ["read", "migrated", "published"])
def test_the_public_views_of_format_2_keep_their_columns_and_rows(state, tmp_path):
    def figures(rows):
        return [[round(cell, 10) if isinstance(cell, float) else cell for cell in row] for row in rows]

    path = unpacked(2, tmp_path)
    with duckdb.connect(path, read_only=True) as con:
        public = "select view_name from duckdb_views() where not internal and view_name not like 'geofair%'"
        views = {view: con.sql(f"from {view} order by all") for (view,) in con.execute(public).fetchall()}
        then = {view: (rows.columns, figures(rows.fetchall())) for view, rows in views.items()}
    with geofair_db.connect(path) as db:
        if state == "migrated":
            db.prune()
        elif state == "published":
            path = tmp_path / "copy.duckdb"
            db.publish(path)
    with geofair_db.connect(path) as db, db._store.reading():
        for view, (columns, rows) in then.items():
            select = f"select {', '.join(map(identifier, columns))} from {db._store.ns}.{view} order by all"
            assert figures(db._store.rows(select)) == rows, view


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
@pytest.mark.parametrize("prefix", ["", "main."])
def test_a_users_query_of_an_old_file_finds_the_views_by_either_name(version, prefix, tmp_path):
    with geofair_db.connect(unpacked(version, tmp_path)) as db:
        db.runs()
        gap = f"""
            select max(abs(disparate_exposure)) from {prefix}disparate_exposure
            where run = 'plain' and scheme = 'majority' and basis = 'items'
        """
        assert db.con.sql(gap).fetchall() == [(pytest.approx(EXPOSURE_GAP),)]


def test_the_tables_do_not_change_unless_the_format_version_does(db, tmp_path):
    with duckdb.connect(unpacked(FORMAT_VERSION, tmp_path), read_only=True) as kept:
        assert stock(db)._store.rows(COLUMNS) == kept.execute(COLUMNS).fetchall(), (
            "sql/schema has changed since this format was released. Raise FORMAT_VERSION and migrate."
        )
