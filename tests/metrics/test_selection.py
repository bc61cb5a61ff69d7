"""A select that stands in for a table or view must keep up with it."""

import re
from pathlib import Path

import polars as pl
import pytest

import geofair_db
from geofair_db.metrics import substitution
from geofair_db.metrics.periods import Period
from geofair_db.metrics.selection import (
    ComparedLists,
    CountedLists,
    CountedUsers,
    ListsBeforeRepair,
    Selection,
    UnsavedLists,
    UnsavedTest,
)
from geofair_db.metrics.views import Views
from geofair_db.store import runs
from geofair_db.store.sqltext import statements
from tests.formats.make import fill

REPLACED = {
    *("top_k", "ratings", "item_groups", "geofair_runs"),
    *("geofair_impressions", "geofair_batches", "geofair_run_weights", "geofair_segments"),
    *("geofair_profiles", "geofair_groups", "geofair_baselines", "geofair_periods", "geofair_counts"),
    *("geofair_list_counts", "geofair_seen_shares", "geofair_basis_counts", "geofair_margin_observations"),
    *("geofair_settings",),
    *("geofair_served_slots", "geofair_basis_shares"),
}


@pytest.fixture
def store(db):
    with fill(db)._store.reading():
        yield db._store


def read_in_every_selection(store):
    plain, fair, log = (runs.find(store, name, allow_log=True) for name in ("plain", "fair", "served"))
    rows = pl.DataFrame({"run": 0, "user_id": [1], "item_id": 1, "rank": 1})
    counts = pl.DataFrame({"pooled": False, "segment": ["home"], "profile_id": 1, "rank": 1, "slots": 1.0})
    users = CountedUsers(["home"], counts.rename({"slots": "amount"}))
    Views(store, Selection([log], period=Period(by=("week", "surface")))).disparity(margins=True)
    Views(store, Selection([log])).disparity(basis="law", per_segment=True)
    Views(store, Selection([fair], lists=ListsBeforeRepair())).exposure_by_rank(
        segment="home", of_all_slots=True
    )
    Views(store, Selection([fair])).item_spread(groups=[("majority", "rest")])
    Views(store, Selection([plain, fair], lists=ComparedLists())).withheld()
    Views(store, Selection([plain], ["majority"], lists=ComparedLists(k=3))).baseline_loss()
    Views(store, Selection(lists=UnsavedLists(plain, [0.0, 0.5]))).withheld()
    test = UnsavedTest(rows.select("user_id", "item_id", rating=1.0, is_implicit=False), None)
    Views(store, Selection(lists=UnsavedLists(plain, [0.0]), test=test)).withheld()
    Views(store, Selection(lists=CountedLists(counts, [1.0], True), users=users)).disparity(per_segment=True)


def test_every_substitute_has_the_columns_of_what_it_replaces(store, monkeypatch):
    substituted, checked = substitution.substituted, set()

    def checking(store, view, substitutes):
        for name in substitutes:
            columns = store.con.sql(f"from {substituted(store, name, substitutes)}").columns
            assert sorted(columns) == sorted(store.con.sql(f"from {store.ns}.{name}").columns), name
            checked.add(name)
        return substituted(store, view, substitutes)

    monkeypatch.setattr(substitution, "substituted", checking)
    read_in_every_selection(store)
    assert checked == REPLACED


def test_the_lists_before_a_repair_have_the_figures_of_its_parent(store):
    def shares(name, **selection):
        rows = Views(store, Selection([runs.find(store, name)], **selection)).disparity()
        return rows.drop("run").sort("scheme", "basis", "group_name").rows()

    assert shares("fair", lists=ListsBeforeRepair()) == shares("plain") != shares("fair")


def test_no_other_module_reads_an_internal_view_of_a_store():
    names = statements("views/internal")
    internal = re.compile(rf"(?<!/)\b({'|'.join(names)})\b")
    root = Path(geofair_db.__file__).parent
    modules = {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8") for path in root.rglob("*.py")
    }
    # Other engines have no store, and run the views' files as the steps of a query.
    readers = {name for name in modules if not name.startswith(("engines/", "warehouse/"))}
    readers = {name for name in readers if internal.search(modules[name])}
    assert readers == {"metrics/views.py", "metrics/substitution.py", "store/derived.py", "store/history.py"}
