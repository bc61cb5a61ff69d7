import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from tests.shop import CANDIDATES, COUNTRIES, EXPOSURE_GAP, VISIBILITY_GAP, age, stock

REVERSED = CANDIDATES.with_columns(-pl.col("score"))
EVERYTHING = "select * from disparity_history order by all"
AMERICAN = """
    select run, run_date, disparate_visibility from disparity_history
    where scheme = 'majority' and basis = 'items' and group_name = 'US' and segment is null order by all
"""


@pytest.mark.parametrize("remove", [lambda db: db.drop("plain"), lambda db: db.prune(keep=0)])
def test_the_history_outlives_the_run(db, remove):
    stock(db).load_segments(pl.DataFrame({"user_id": [1, 2], "segment": "home"}))
    before = db._store.rows(EVERYTHING)
    remove(db)
    assert db.runs().is_empty()
    assert db._store.rows(EVERYTHING) == before
    assert db._store.rows(
        """
        select segment, disparate_visibility, disparate_exposure from disparity_history
        where scheme = 'majority' and basis = 'items' and group_name = 'US'
        order by segment nulls first limit 2
        """
    ) == [(None, VISIBILITY_GAP, pytest.approx(EXPOSURE_GAP)), ("home", 0.5, 0.5)]


def test_each_night_leaves_one_entry_however_often_the_job_runs(db):
    age(stock(db), days=1)
    db.load_candidates(CANDIDATES, run="plain", k=2, replace=True)
    db.load_countries(COUNTRIES, replace=True)
    db.load_candidates(REVERSED, run="plain", k=2, order="score", replace=True)
    today = db.runs()["created_at"][0].date()
    assert db._store.rows(AMERICAN) == [("plain", today - timedelta(days=1), 0.25), ("plain", today, -0.25)]


def test_new_labels_do_not_rewrite_the_past(db):
    stock(db).load_countries(
        COUNTRIES.with_columns(country=pl.Series(["US", "US", "US", "JP"])), replace=True
    )
    assert db.measure("plain", scheme="majority", basis="items")["disparate_visibility"][0] == 7 / 8 - 3 / 4
    assert [row[2] for row in db._store.rows(AMERICAN)] == [VISIBILITY_GAP]
    db.drop("plain")
    assert [row[2] for row in db._store.rows(AMERICAN)] == [VISIBILITY_GAP]


def test_drop_leaves_no_row_of_the_run_and_all_of_the_others(db):
    stock(db).rerank("plain", into="fair")
    figures = db.measure("fair")
    assert db.drop("plain").children == ("fair",)
    assert db.measure("fair").equals(figures)
    assert db.runs().select("run", "parent_run", "parent_changed").rows() == [("fair", "plain", True)]
    db.drop("fair")
    holders = db._store.rows(
        "select table_name from duckdb_tables() inner join duckdb_columns() using (table_name) "
        "where column_name = 'run_id'"
    )
    assert [name for (name,) in holders if db._store.value(f"select count(*) from {name}")] == [
        "geofair_history"
    ]


def test_an_unknown_run_is_refused_with_the_names_there_are(db):
    with pytest.raises(InputError, match=r'no run "plian".*"plain"'):
        stock(db).drop("plian")


def test_runs_are_listed_oldest_first(geofair, tmp_path):
    path = tmp_path / "shop.duckdb"
    with geofair_db.connect(path) as db:
        stock(db).rerank("plain", into="fair")
        assert abs(db.runs()["created_at"][0].replace(tzinfo=UTC) - datetime.now(UTC)) < timedelta(minutes=20)
    listed = json.loads(geofair("runs", path, "--format", "json")[1])
    assert [(row["run"], row["rows"], row["parent_run"]) for row in listed] == [
        ("plain", 16, None),
        ("fair", 8, "plain"),
    ]
    geofair("drop", path, "plain")
    assert geofair("runs", path)[1].split()[-1] == "parent"
    geofair("drop", path, "fair")
    assert geofair("runs", path)[1].startswith("There are no runs yet.")
