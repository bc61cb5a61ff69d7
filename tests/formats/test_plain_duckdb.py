"""The views need nothing of ours but the file. GEOFAIR_OLD_PYTHON names a Python that has DuckDB 1.4."""

import json
import os
import subprocess
import sys

import polars as pl
import pytest

import geofair_db
from geofair_db.store.sqltext import statements
from tests.formats.make import fill
from tests.shop import CANDIDATES

TEXT_ITEM = pl.col("item_id").cast(pl.String).replace("4", "4X")
OLD_PYTHON = os.environ.get("GEOFAIR_OLD_PYTHON")
READ_VIEWS = '''
import json
import sys

import duckdb

file, schema, *alias = sys.argv[1:]
if alias:
    con = duckdb.connect()
    con.execute(f"""attach '{file}' as "{alias[0]}" (read_only)""")
    # The reader's own tables must not be taken for ours.
    con.execute("create table ratings (theirs integer); create table top_k (theirs integer)")
else:
    con = duckdb.connect(file, read_only=True)
views = con.execute(
    "select database_name, view_name from duckdb_views() where schema_name = ? and not internal", [schema]
).fetchall()
rows = {
    view: con.execute(f'from "{catalog}"."{schema}".{view} order by all').fetchall()
    for catalog, view in views
}
print(json.dumps({"duckdb": duckdb.__version__, "views": rows}, default=str))
'''


@pytest.fixture(scope="module", params=["as loaded", "widened and pruned"])
def shop(request, tmp_path_factory):
    """Return a file, the schema of its store, and the rows of each view as we see them."""
    path = tmp_path_factory.mktemp("shop") / "shop.duckdb"
    schema = "main" if request.param == "as loaded" else "shop"
    with geofair_db.connect(path, schema=schema) as db:
        fill(db)
        if schema != "main":
            texts = CANDIDATES.with_columns(pl.format("0{}", "user_id").alias("user_id"), item_id=TEXT_ITEM)
            db.load_candidates(texts, run="texts", k=2, allow_mismatch=True)
            db.prune()
            assert db.frame(f"select user_id, item_id from {db._store.ns}.top_k").dtypes == [pl.String] * 2
        views = {
            view: db._store.rows(f"from {db._store.ns}.{view} order by all") for view in statements("views")
        }
    assert all(views.values())
    return path, schema, json.loads(json.dumps(views, default=str), parse_float=rounded)


def rounded(text):
    return round(float(text), 10)


def read(python, path, schema, *alias):
    ended = subprocess.run([python, "-c", READ_VIEWS, path, schema, *alias], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return json.loads(ended.stdout, parse_float=rounded)


@pytest.mark.parametrize("alias", ["any name", "shop"])
def test_the_views_work_under_attach_with_any_alias(shop, alias):
    path, schema, views = shop
    assert read(sys.executable, path, schema, alias)["views"] == views


@pytest.mark.skipif(not OLD_PYTHON, reason="set GEOFAIR_OLD_PYTHON to a Python that has DuckDB 1.4")
@pytest.mark.parametrize("alias", [[], ["other"]])
def test_the_views_work_in_duckdb_1_4(shop, alias):
    path, schema, views = shop
    found = read(OLD_PYTHON, path, schema, *alias)
    assert found["duckdb"].startswith("1.4.")
    assert found["views"] == views


@pytest.mark.skipif(not OLD_PYTHON, reason="set GEOFAIR_OLD_PYTHON to a Python that has DuckDB 1.4")
def test_a_copy_that_was_published_from_memory_works_in_duckdb_1_4(db, tmp_path):
    db.load_candidates(CANDIDATES, run="plain")
    db.publish(tmp_path / "copy.duckdb")
    assert set(read(OLD_PYTHON, tmp_path / "copy.duckdb", "main")["views"]) == set(statements("views"))


def test_every_table_and_view_has_a_comment(shop):
    with geofair_db.connect(shop[0]) as db:
        comments = dict(
            db._store.rows(
                "select table_name, comment from duckdb_tables() "
                "union all select view_name, comment from duckdb_views() where not internal"
            )
        )
    assert set(comments) == set(statements("schema", "views"))
    assert [name for name, comment in comments.items() if len((comment or "").split()) < 5] == []
