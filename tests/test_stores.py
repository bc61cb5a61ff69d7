"""No test can tell a lent store, or a remembered set-up, from one that was made for it."""

import polars as pl
import pytest

import geofair_db
from geofair_db.store.sqltext import statements
from tests.shop import CANDIDATES, stock
from tests.stores import empty_store


def state(db):
    tables = [db.frame(f"from {name}").drop("created_at", strict=False) for name in statements("schema")]
    return [(table.schema, table.rows()) for table in tables], db._store.rows(
        "select count(*), any_value(current_setting('default_order')) from duckdb_tables()"
    )


@pytest.fixture(scope="module")
def made_anew():
    with geofair_db.connect(":memory:") as db:
        return state(stock(db))


@pytest.mark.parametrize(
    "use",
    [
        lambda db: db.rerank("plain", into="fair"),
        lambda db: db.load_candidates(CANDIDATES.with_columns(user_id=pl.format("u{}", "user_id")), run="a"),
        lambda db: db.con.execute("create temp table theirs (n integer)"),
        lambda db: db.con.execute("set default_order = 'desc'"),
        lambda db: db.close(),
    ],
)
def test_a_test_leaves_nothing_to_the_next(made_anew, use):
    with empty_store() as db:
        use(stock(db))
    with empty_store() as db:
        assert state(stock(db)) == made_anew
