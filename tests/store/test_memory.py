import duckdb
import polars as pl
import pytest

import geofair_db
from geofair_db.metrics.views import Views
from geofair_db.reranking import stored_source
from geofair_db.store import memory
from geofair_db.store.session import Session
from tests.cases import generate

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


def test_large_writes_commit_under_the_bound_and_a_failed_one_restores_the_limit(tmp_path, monkeypatch):
    case, limits, commit = generate(0, 30), [], Session.commit
    pairs = case.candidates.select("user_id", "item_id")
    log = case.candidates.select("item_id", rank=1, timestamp=pl.date(2026, 1, 1))

    def noting(session):
        limits.append(session.execute(LIMIT).fetchall()[0][0])
        commit(session)

    with geofair_db.connect(tmp_path / "db.duckdb") as db:
        case.load(db)
        db._store.execute("set memory_limit = '64GiB'; set threads = 2")
        monkeypatch.setattr(Session, "commit", noting)
        db.load_candidates(case.candidates, run="again")
        db.load_log(log, run="served")
        db.load_ratings(pairs[::5], part="train")
        db.recommend("mostpop")
        assert limits == ["1.1 GiB"] * 4

        with pytest.raises(geofair_db.GeofairError), memory.bounded_write(db._store):
            db._store.execute("select error('stop')")
        assert db._store.value(LIMIT) == "64.0 GiB"


def test_a_borrowed_connection_keeps_its_limit(tmp_path):
    db = geofair_db.connect(duckdb.connect(tmp_path / "db.duckdb", config={"memory_limit": "64GiB"}))
    with db._store.writing(create=True), memory.bounded(db._store):
        assert db._store.value(LIMIT) == "64.0 GiB"


def test_accuracy_is_not_scored_under_the_small_cache_of_a_large_fit(tmp_path, monkeypatch):
    case, limits, rated = generate(0, 30), [], Views.rated

    def noting(views, pairs):
        limits.append(views.store.value(LIMIT))
        return rated(views, pairs)

    monkeypatch.setattr(Views, "rated", noting)
    monkeypatch.setattr(stored_source, "LARGE_RUN", 0)
    with geofair_db.connect(tmp_path / "db.duckdb") as db:
        case.load(db).load_ratings(case.candidates.select("user_id", "item_id")[::5], part="test")
        db._store.execute("set memory_limit = '64GiB'; set threads = 2")
        change, steps = db.rerank("plain", dry_run=True).ndcg, db.frontier("plain", steps=12)
    assert limits == ["1.1 GiB"] * 2
    assert steps["ndcg"].gather([0, 12]).to_list() == [change.before, change.after]
