import csv
import sys
import types
from contextlib import chdir

import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from tests.refusals import says
from tests.shop import CANDIDATES, COUNTRIES, LISTS, larger, listing, stock

READ = {".csv": pl.read_csv, ".parquet": pl.read_parquet}


def with_users(db, *names):
    lists = pl.DataFrame({"user_id": names}).join(CANDIDATES.filter(user_id=1).drop("user_id"), how="cross")
    db.load_candidates(lists, run="plain", k=1)


@pytest.mark.parametrize("name", ["top.csv", "top.parquet", "TOP.CSV", "it's [a] *{b}? é.csv"])
def test_export_writes_the_top_k_in_order(db, tmp_path, name):
    file = tmp_path / name
    done = stock(db).export("plain", file)
    rows = READ[file.suffix.lower()](file.read_bytes())
    assert rows.columns == ["user_id", "item_id", "rank", "model_score", "score"]
    assert rows.rows() == [
        (user, LISTS[user][place], place + 1, 10 - place * (1 + user / 8), 1 / (place + 1))
        for user in LISTS
        for place in (0, 1)
    ]
    assert (done.rows, done.users) == (8, 4)
    assert listing(tmp_path) == [name]


def test_all_candidates_are_written_on_request(db, tmp_path):
    stock(db).export("plain", tmp_path / "all.parquet", all_candidates=True)
    assert pl.read_parquet(tmp_path / "all.parquet")["item_id"].to_list() == sum(LISTS.values(), [])  # noqa: RUF017


def test_sorting_by_score_keeps_what_the_second_pass_did(db, tmp_path):
    data = larger()
    db.load_countries(data["countries"])
    db.load_candidates(data["candidates"], run="plain")
    db.rerank("plain", into="fair")
    db.export("fair", tmp_path / "fair.csv")
    rows = pl.read_csv(tmp_path / "fair.csv")
    assert rows.sample(fraction=1, shuffle=True, seed=0).sort("user_id", -pl.col("score")).equals(rows)
    assert not rows.sort("user_id", -pl.col("model_score")).equals(rows)


def test_csv_keeps_ids_exact(db, tmp_path):
    names = ["007", "7", "-5", "-1.5e3", "+44", 'a,"b"', "a=b", "NA", "é", "12345678901234567890123"]
    with_users(db, *names)
    db.export("plain", tmp_path / "top.csv")
    with (tmp_path / "top.csv").open(encoding="utf-8", newline="") as file:
        assert [row["user_id"] for row in csv.DictReader(file)] == sorted(names)


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "a;=1+1", "a\t=1"])
def test_a_formula_is_never_written_silently_nor_altered(db, tmp_path, name):
    with_users(db, "ann", name)
    with pytest.raises(InputError, match=r"1 user id that a spreadsheet could run .*allow_formulas=True"):
        db.export("plain", tmp_path / "top.csv")
    assert not listing(tmp_path)
    db.export("plain", tmp_path / "top.csv", allow_formulas=True)
    db.export("plain", tmp_path / "top.parquet")
    for suffix, read in READ.items():
        assert set(read(tmp_path / f"top{suffix}")["user_id"]) == {"ann", name}


def test_an_item_id_can_be_a_formula_too(db, tmp_path):
    db.load_candidates(CANDIDATES.with_columns(item_id=pl.format("=A{}", "item_id")), run="plain")
    with pytest.raises(InputError, match=r'4 item ids .*"=A1"'):
        db.export("plain", tmp_path / "top.csv")


def test_a_file_is_replaced_only_on_request_and_keeps_its_permissions(db, tmp_path):
    file = tmp_path / "top.csv"
    file.write_text("mine")
    file.chmod(0o600)
    with pytest.raises(InputError, match="replace=True"):
        stock(db).export("plain", file)
    assert file.read_text() == "mine"
    db.export("plain", file, replace=True)
    assert (pl.read_csv(file).height, file.stat().st_mode & 0o777) == (8, 0o600)


@pytest.mark.parametrize("name", ["shop.parquet", "link.csv", "hard.csv", "log.csv", "sub/../shop.parquet"])
def test_export_never_overwrites_the_database_or_its_log(path, tmp_path, name):
    path = path.rename(tmp_path / "shop.parquet")
    with geofair_db.connect(path) as db:
        db.load_segments(pl.DataFrame({"user_id": [1], "segment": "home"}))  # Now there is a log.
        (tmp_path / "sub").mkdir()
        (tmp_path / "link.csv").symlink_to(path)
        (tmp_path / "hard.csv").hardlink_to(path)
        (tmp_path / "log.csv").symlink_to(f"{path}.wal")
        with pytest.raises(InputError, match="the database itself or its write-ahead log"):
            db.export("plain", tmp_path / name, replace=True)
    with geofair_db.connect(path) as db:
        assert db.runs()["run"].to_list() == ["plain"]


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("top.xlsx", {}, "must end in .parquet or .csv"),
        ("missing/top.csv", {}, "does not exist"),
        ("top.csv", {"table": "t"}, "--table goes with a URL"),
        ("s3://key:secret@bucket/top.csv", {}, "a file on this machine"),
        ("postgresql://ann:secret@/shop", {}, "with --table"),
    ],
)
def test_a_wrong_target_is_refused(db, tmp_path, target, options, message):
    with chdir(tmp_path), pytest.raises(InputError, check=says(message)) as refusal:
        stock(db).export("plain", target, **options)
    assert "secret" not in str(refusal.value)
    assert not listing(tmp_path)


def test_a_url_goes_to_postgres_and_stays_out_of_the_result(db, monkeypatch):
    calls = []

    def export_rows(store, select, url, **options):
        calls.append((url, options))
        return len(store.rows(select))

    engine = types.SimpleNamespace(export_rows=export_rows)
    monkeypatch.setitem(sys.modules, "geofair_db.warehouse.postgres", engine)
    done = stock(db).export("plain", "postgres://ann:secret@/shop", table="lists", replace=True)
    assert calls == [
        (
            "postgres://ann:secret@/shop",
            {"table": "lists", "keys": ("user_id", "item_id", "rank"), "replace": True},
        )
    ]
    assert done.rows == 8
    assert "secret" not in f"{done} {done!r}"


def test_an_exported_run_loads_back_to_the_same_figures(db, tmp_path):
    db.load_countries(COUNTRIES)
    db.load_candidates(CANDIDATES, run="plain", k=2)
    db.rerank("plain", into="fair")
    db.export("fair", tmp_path / "fair.csv")
    db.load_candidates(tmp_path / "fair.csv", run="again", k=2)
    assert db.measure("again").drop("run").equals(db.measure("fair").drop("run"))
