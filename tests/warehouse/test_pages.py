"""Run the examples of docs/duckdb.md and docs/nightly.md, and examples/nightly.sh."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

import geofair_db
from tests.warehouse.shop import age, listing

ROOT = Path(__file__).parents[2]
# make exports these for `make run`, and the nightly script would take them for its own settings.
ENVIRONMENT = os.environ | {"SCHEME": "", "BASIS": ""}


@pytest.mark.parametrize(("page", "file"), [("duckdb.md", "shop.duckdb"), ("nightly.md", "films.duckdb")])
def test_the_examples_run_as_printed(geofair, tmp_path, monkeypatch, page, file):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(ROOT / "data")
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert len(blocks) > 3
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        elif language == "sql":
            with duckdb.connect(":memory:" if code.startswith("attach") else file) as con:
                assert con.execute(code).fetchall()
        else:
            for line in code.splitlines():
                exit_code, _, errors = geofair(*shlex.split(line, comments=True)[1:])
                assert exit_code == int(line.partition("# exits")[2] or 0), errors


def test_the_nightly_script_is_safe_to_run_twice_and_stops_at_a_failed_gate(tmp_path):
    out = tmp_path / "the night's work"
    settings = {
        "GEOFAIR": Path(sys.executable).with_name("geofair"),
        "COUNTRIES": ROOT / "data/sample/countries.csv",
        "CANDIDATES": ROOT / "data/sample/candidates.csv",
        "OUT": out,
        "NIGHT": "today",
    }

    def night(**changed):
        ended = subprocess.run(
            ["sh", ROOT / "examples/nightly.sh"], env=ENVIRONMENT | settings | changed, capture_output=True
        )
        assert not ended.stderr
        with duckdb.connect(out / "dashboard.duckdb", read_only=True) as con:
            history = con.sql("select * exclude (created_at, run_date) from disparity_history order by all")
            published = con.sql("select run from runs order by run").fetchall(), history.fetchall()
        return ended.returncode, pl.read_parquet(out / "lists.parquet").rows(), *published

    out.mkdir()
    with geofair_db.connect(out / "geofair.duckdb") as db:
        db.load_countries(settings["COUNTRIES"])
        for run in ("nightly_old_plain", "theirs"):
            db.load_candidates(settings["CANDIDATES"], run=run)
        age(db, days=8)
    code, _, runs, history = first = night()
    assert (code, runs) == (0, [("nightly_today_fair",), ("nightly_today_plain",), ("theirs",)])
    assert "nightly_old_plain" in {row[0] for row in history}
    assert night() == first
    assert night(SCHEME="continent", TOLERANCE="0") == (1, *first[1:])
    pl.read_csv(settings["CANDIDATES"]).filter(pl.col("user_id") <= 270).write_csv(
        cut := tmp_path / "cut.csv"
    )
    assert night(CANDIDATES=cut) == (1, *first[1:])
    assert listing(out) == [
        "dashboard.duckdb",
        "geofair.duckdb",
        "last_good.json",
        "lists.parquet",
        "prices.parquet",
    ]


def test_the_nightly_script_runs_a_policy_with_markets(tmp_path):
    settings = {
        "GEOFAIR": Path(sys.executable).with_name("geofair"),
        "COUNTRIES": ROOT / "data/sample/countries.csv",
        "CANDIDATES": ROOT / "data/sample/candidates.csv",
        "LABELS": f"{ROOT}/examples/eea.csv:{ROOT}/examples/eu.csv",
        "SEGMENTS": ROOT / "examples/markets.csv",
        "TARGETS": tmp_path / "the law.csv",
        "TOLERANCE": "0",
        "OUT": tmp_path,
    }
    settings["TARGETS"].write_text("scheme,segment,group_name,min_share\neu,FR,EU,0.3\neu,,EU,0.2\n")
    script = ["sh", ROOT / "examples/nightly.sh", "--protect-top", "1"]
    subprocess.run(script, env=ENVIRONMENT | settings, capture_output=True, check=True)
    verdict = json.loads((tmp_path / "last_good.json").read_text())
    french = next(row for row in verdict["groups"] if (row["segment"], row["group_name"]) == ("FR", "EU"))
    assert verdict["users"] == 350 and 0.3 <= min(french["visibility"], french["exposure"]) < 0.31
    assert pl.read_parquet(tmp_path / "prices.parquet").filter(name="protect_top")["number"].item() == 1
