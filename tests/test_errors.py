"""An error says that nothing was written exactly when a verb that writes failed before it had."""

import polars as pl
import pytest

import geofair_db
from geofair_db.cli import main
from geofair_db.errors import GeofairError, InputError, StoreError
from geofair_db.store import copying

NOTE = "Nothing was written."
COUNTRIES = pl.DataFrame({"item_id": [1, 2], "country": ["FR", "US"]})
CANDIDATES = pl.DataFrame({"user_id": [1, 1], "item_id": [1, 2], "score": [0.9, 0.1]})


@pytest.fixture
def loaded(tmp_path):
    with geofair_db.connect(tmp_path / "shop.duckdb") as db:
        db.load_countries(COUNTRIES)
        db.load_candidates(CANDIDATES, run="plain", k=1)
        yield db


def failure(call):
    with pytest.raises(GeofairError) as caught:
        call()
    return str(caught.value)


@pytest.mark.parametrize(
    "call",
    [
        lambda db, folder: db.load_countries(COUNTRIES),
        lambda db, folder: db.load_groups(folder / "absent.csv", scheme="genre"),
        lambda db, folder: db.rerank("absent", into="fair"),
        lambda db, folder: db.drop("absent"),
        lambda db, folder: db.prune(keep=-1),
        lambda db, folder: db.export("plain", folder / "lists.txt"),
        lambda db, folder: db.report(out=folder / "page.txt"),
        lambda db, folder: db.publish(folder / "shop.duckdb"),
    ],
)
def test_verb_that_writes_says_it_once(loaded, tmp_path, call):
    message = failure(lambda: call(loaded, tmp_path))
    assert message.endswith(f". {NOTE}") and message.count(NOTE) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda db: db.measure("absent"),
        lambda db: db.lists("absent"),
        lambda db: db.gate("absent", tolerance=0),
        lambda db: db.rerank("absent", dry_run=True),
        lambda db: db.prune(keep=-1, dry_run=True),
        lambda db: geofair_db.repair(CANDIDATES, COUNTRIES.clear()),
        lambda db: geofair_db.measure(CANDIDATES.clear(), COUNTRIES),
    ],
)
def test_call_that_never_writes_does_not_say_it(loaded, call):
    assert NOTE not in failure(lambda: call(loaded))


def test_verb_that_fails_after_its_commit_does_not_say_it(loaded, monkeypatch):
    def fail(*arguments, **options):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(copying, "copy_database", fail)
    assert NOTE not in failure(lambda: loaded.prune(keep=0))
    assert loaded.runs().is_empty()


def test_new_file_that_is_committed_but_never_put_in_place_says_it(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError("The disk is full")

    monkeypatch.setattr("os.fsync", fail)
    with geofair_db.connect(tmp_path / "new.duckdb") as db:
        assert failure(lambda: db.load_countries(COUNTRIES)).endswith(NOTE)
    assert list(tmp_path.iterdir()) == []


def test_command_says_it_as_python_does(loaded, tmp_path, capsys):
    loaded.close()
    assert main(["drop", str(tmp_path / "shop.duckdb"), "absent"]) == 2
    assert capsys.readouterr().err.endswith(f". {NOTE}\n")
    assert main(["measure", str(tmp_path / "shop.duckdb"), "absent"]) == 2
    assert NOTE not in capsys.readouterr().err


def test_query_to_copy_keeps_its_line_to_itself():
    error = InputError("Try this query: select 1")
    error.nothing_written = True
    assert error.message.splitlines() == ["Try this query: select 1", NOTE]
