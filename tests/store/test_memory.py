import duckdb
import pytest

import geofair_db
from geofair_db.store import memory

LIMIT = "select current_setting('memory_limit')"


def test_our_own_connection_is_bounded_for_the_verb_and_then_restored(tmp_path):
    with geofair_db.connect(tmp_path / "db.duckdb") as db:
        with db._store.writing(create=True):
            pass
        db._store.execute("set memory_limit = '64GiB'; set threads = 2")
        with pytest.raises(KeyError), db._store.reading(), memory.bounded(db._store):
            assert db._store.value(LIMIT) == "1.1 GiB"
            raise KeyError
        assert db._store.value(LIMIT) == "64.0 GiB"
        db._store.execute("set memory_limit = '512MiB'")
        with db._store.reading(), memory.bounded(db._store):
            assert db._store.value(LIMIT) == "512.0 MiB"


def test_a_borrowed_connection_keeps_its_limit(tmp_path):
    db = geofair_db.connect(duckdb.connect(tmp_path / "db.duckdb", config={"memory_limit": "64GiB"}))
    with db._store.writing(create=True), memory.bounded(db._store):
        assert db._store.value(LIMIT) == "64.0 GiB"
