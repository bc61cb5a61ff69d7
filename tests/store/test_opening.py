"""Locks, read-only files, mistyped paths, files of other kinds and odd names."""

import os
import shutil
import sqlite3
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import pytest

import geofair_db
from geofair_db.files import whole_file
from geofair_db.store import opening, schema
from tests.shop import CANDIDATES, COUNTRIES, contents, listing, stock
from tests.store.processes import command, holding

READS = [
    "measure",
    "runs",
    "gate plain --tolerance 0.4",
    "rerank plain --dry-run",
    "frontier plain --steps 2",
]
READS += ["export plain OUT/top.csv", "publish OUT/copy.duckdb", "prune --keep 0 --dry-run"]
WRITES = ["drop plain", "prune", "split", "recommend mostpop", "rerank plain --into fair"]
LOAD = "load-countries OUT/countries.csv --replace"


def line(words, path, out):
    verb, *rest = (word.replace("OUT", str(out)) for word in words.split())
    return verb, path, *rest


@pytest.fixture
def path(path, tmp_path):
    COUNTRIES.write_csv(tmp_path / "countries.csv")
    return path


@pytest.mark.parametrize(
    ("read_only", "words"), [(True, "drop plain"), (False, "drop plain"), (False, "runs")]
)
def test_a_lock_is_reported_with_its_holder_and_the_way_out(geofair, path, monkeypatch, read_only, words):
    monkeypatch.setattr(opening, "LOCK_WAIT_SECONDS", 0.1)
    with holding(path, read_only=read_only) as holder:
        code, _, errors = geofair(*line(words, path, ""))
    assert code == 2
    assert f"PID {holder.pid}" in errors
    assert "geofair publish" in errors


def test_a_lock_that_is_soon_lifted_is_waited_for(geofair, path, monkeypatch):
    monkeypatch.setattr(opening, "LOCK_WAIT_SECONDS", 100)
    with holding(path, read_only=True) as holder:
        assert geofair("runs", path)[0] == 0
        threading.Timer(0.3, holder.release).start()
        assert geofair("drop", path, "plain")[0] == 0


def test_looking_at_a_file_leaves_this_programs_lock_on_it(path):
    with duckdb.connect(path), geofair_db.connect(path) as db:
        db.runs()
        db.publish(path.with_name("copy.duckdb"))
        assert f"PID {os.getpid()}" in command("runs", path).errors


def test_their_connection_can_join_ours(path):
    with geofair_db.connect(path) as db:
        db.rerank("plain", into="fair")
        with duckdb.connect(path) as con:
            assert con.execute("select count(*) from runs").fetchall() == [(2,)]


def test_a_file_that_this_program_holds_read_only_is_refused_clearly(path):
    with duckdb.connect(path, read_only=True), geofair_db.connect(path) as db:
        assert db.runs().height == 1
        with pytest.raises(geofair_db.StoreError, match="This program already has"):
            db.drop("plain")


def test_reading_verbs_work_on_a_read_only_file_and_change_no_byte(geofair, path, tmp_path):
    path.chmod(0o444)
    before = path.read_bytes()
    for words in READS:
        assert geofair(*line(words, path, tmp_path))[0] == 0
    for words in [*WRITES, LOAD]:
        code, _, errors = geofair(*line(words, path, tmp_path))
        assert (code, "is read-only" in errors) == (2, True)
    assert path.read_bytes() == before


def test_a_folder_that_cannot_be_written_can_still_be_read(stocked):
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users.
        path = Path(shutil.copy(stocked, folder))
        path.chmod(0o666)
        Path(folder).chmod(0o555)
        assert command("prune", path, "--keep", 0, "--dry-run", unprivileged=True).code == 0
        for words in ("drop plain", "export plain OUT/top.csv"):
            ended = command(*line(words, path, folder), unprivileged=True)
            assert (ended.code, "Permission denied" in ended.errors) == (2, True)
        assert contents(path) == contents(stocked)


@pytest.mark.parametrize("words", [*READS, *WRITES])
def test_a_mistyped_path_creates_nothing(geofair, tmp_path, words):
    code, _, errors = geofair(*line(words, tmp_path / "shpo.duckdb", tmp_path))
    assert (code, "There is no database file at" in errors) == (2, True)
    assert not listing(tmp_path)


def test_a_first_load_that_fails_creates_nothing(geofair, tmp_path):
    assert geofair("load-countries", tmp_path / "new.duckdb", tmp_path / "missing.csv")[0] == 2
    assert "does not exist" in geofair("load-countries", tmp_path / "no" / "new.duckdb", "any.csv")[2]
    assert not listing(tmp_path)


def test_a_new_file_is_not_put_beside_the_log_of_an_old_one(geofair, path, tmp_path):
    (tmp_path / "new.duckdb.wal").write_text("the last writes of a file that was moved")
    assert "log of another database" in geofair(*line(LOAD, tmp_path / "new.duckdb", tmp_path))[2]


def test_of_two_who_make_the_same_file_the_second_is_refused(tmp_path):
    with (
        pytest.raises(geofair_db.InputError, match="exists"),
        whole_file(tmp_path / "f", replace=False) as slow,
    ):
        slow.write_text("second")
        with whole_file(tmp_path / "f", replace=False) as quick:
            quick.write_text("first")
    assert (tmp_path / "f").read_text() == "first"


def sqlite(file, stocked):
    with closing(sqlite3.connect(file)) as con:
        con.execute("create table theirs (n)")


def newer(file, stocked):
    with duckdb.connect(shutil.copy(stocked, file)) as con:
        con.execute(f"update geofair_settings set format_version = {schema.FORMAT_VERSION + 1}")


OTHERS = {
    "a.csv": (lambda file, _: COUNTRIES.write_csv(file), "not a DuckDB database"),
    "a.parquet": (lambda file, _: COUNTRIES.write_parquet(file), "not a DuckDB database"),
    "parquet.duckdb": (lambda file, _: COUNTRIES.write_parquet(file), "not a DuckDB database"),
    "sqlite.db": (sqlite, "not a DuckDB database"),
    "empty.duckdb": (lambda file, _: file.touch(), "is empty"),
    "head.duckdb": (lambda file, stocked: file.write_bytes(stocked.read_bytes()[:5000]), "cut short"),
    "part.duckdb": (lambda file, stocked: file.write_bytes(stocked.read_bytes()[:20_000]), "cut short"),
    "newer.duckdb": (newer, "Upgrade geofair_db"),
}


@pytest.mark.parametrize("name", OTHERS)
def test_a_file_that_is_not_ours_to_read_is_refused_untouched(geofair, path, stocked, tmp_path, name):
    (make, message), file = OTHERS[name], tmp_path / name
    make(file, stocked)
    before = file.read_bytes(), listing(tmp_path)
    for words in ("measure", "prune", "publish OUT/copy.duckdb", LOAD):
        code, _, errors = geofair(*line(words, file, tmp_path))
        assert (code, message in errors) == (2, True), errors
    assert (file.read_bytes(), listing(tmp_path)) == before


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ('it\'s a "shop" [1] *?;--{é}%.duckdb', '\'; drop table ratings; -- "$1" ? {x} \\ ../é.\x1b[2J\n'),
        ("geofair.duckdb", "geofair"),
        ("temp.csv", "temp"),
        ("system:md?a=b.v2.db", "a.b"),
    ],
)
def test_odd_names_stay_text(geofair, tmp_path, monkeypatch, file, name):
    (folder := tmp_path / "o'dd [folder]").mkdir()
    monkeypatch.chdir(folder)
    with geofair_db.connect(file, schema=name) as db:
        stock(db, run=name).rerank(name, into=f"{name}!")
        db.load_candidates(CANDIDATES.with_columns(user_id=pl.format("u{}", "user_id")), run="text")
    printed = ""
    for verb, *rest in (
        ["gate", f"{name}!", "--tolerance", 0.2],
        ["export", name, "top.csv"],
        ["runs"],
        ["drop", name],
        ["prune", "--keep", 1],
        ["publish", f"2{file}"],
    ):
        code, out, errors = geofair(verb, file, *rest, "--schema", name)
        assert (code, errors) == (0, "")
        printed += out
    assert "\x1b" not in printed
    assert pl.read_csv((folder / "top.csv").read_bytes()).height == 8
    assert listing(folder) == sorted([file, f"2{file}", "top.csv"])


@pytest.mark.parametrize("name", ["", " ", "a\x00b", os.fsdecode(b"caf\xe9")])
def test_a_name_that_is_not_text_is_refused(geofair, path, name):
    for arguments in (("runs", name), ("drop", path, name), ("runs", path, "--schema", name)):
        code, _, errors = geofair(*arguments)
        assert (code, " name " in errors, "Unexpected" in errors) == (2, True, False)


def test_a_url_in_place_of_the_database_is_not_repeated(geofair):
    code, _, errors = geofair("runs", "postgresql://ann:secret@/shop")
    assert (code, "is a URL" in errors, "secret" in errors) == (2, True, False)
