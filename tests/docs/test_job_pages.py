"""Run the examples of docs/duckdb.md and docs/nightly.md, and examples/nightly.sh."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE

import duckdb
import polars as pl
import pytest

import geofair_db
from tests.shop import age, listing

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "examples/nightly.sh"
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


RELAY = """#!/bin/sh
[ "$1" != "$REAL_VERB" ] || exec "$REAL" "$@"
printf '%s\\0' "$@" > "$0.asked"
read -r code < "$0.ended"
cat "$0.out"; cat "$0.err" >&2
exit "$code"
"""


@pytest.fixture
def nightly(geofair, tmp_path_factory):
    """Run the script with a `geofair` that hands its words to this process, which has done the imports.

    The verb that REAL_VERB names goes to the installed command instead.
    """
    relay = tmp_path_factory.mktemp("relay") / "geofair"
    asked, ended, out, err = (relay.with_suffix(suffix) for suffix in (".asked", ".ended", ".out", ".err"))
    relay.write_text(RELAY)
    relay.chmod(0o755)
    os.mkfifo(asked)
    os.mkfifo(ended)
    environment = ENVIRONMENT | {"GEOFAIR": relay, "REAL": Path(sys.executable).with_name("geofair")}

    def run(settings, *options):
        line = ["sh", "-c", 'sh "$@"; code=$?; : > "$GEOFAIR.asked"; exit $code', "sh", SCRIPT, *options]
        with subprocess.Popen(
            line, env=environment | settings, stdout=DEVNULL, stderr=PIPE, process_group=0
        ) as script:
            try:
                while words := asked.read_text().split("\0")[:-1]:
                    code, printed, errors = geofair(*words)
                    out.write_text(printed)
                    err.write_text(errors)
                    ended.write_text(f"{code}\n")
            except BaseException:
                os.killpg(script.pid, signal.SIGKILL)
                raise
            assert not script.stderr.read()
            return script.wait()

    return run


def test_the_nightly_script_is_safe_to_run_twice_and_stops_at_a_failed_gate(nightly, tmp_path):
    out = tmp_path / "the night's work"
    settings = {
        "COUNTRIES": ROOT / "data/sample/countries.csv",
        "CANDIDATES": ROOT / "data/sample/candidates.csv",
        "OUT": out,
        "NIGHT": "today",
    }

    def night(**changed):
        code = nightly(settings | changed)
        with duckdb.connect(out / "dashboard.duckdb", read_only=True) as con:
            history = con.sql("select * exclude (created_at, run_date) from disparity_history order by all")
            published = con.sql("select run from runs order by run").fetchall(), history.fetchall()
        return code, pl.read_parquet(out / "lists.parquet").rows(), *published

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
    assert night(CANDIDATES=cut, REAL_VERB="gate") == (1, *first[1:])
    assert listing(out) == [
        "dashboard.duckdb",
        "geofair.duckdb",
        "last_good.json",
        "lists.parquet",
        "prices.parquet",
    ]


def test_the_nightly_script_runs_a_policy_with_markets(nightly, tmp_path):
    settings = {
        "COUNTRIES": ROOT / "data/sample/countries.csv",
        "CANDIDATES": ROOT / "data/sample/candidates.csv",
        "LABELS": f"{ROOT}/examples/eea.csv:{ROOT}/examples/eu.csv",
        "SEGMENTS": ROOT / "examples/markets.csv",
        "TARGETS": tmp_path / "the law.csv",
        "TOLERANCE": "0",
        "OUT": tmp_path,
    }
    settings["TARGETS"].write_text("scheme,segment,group_name,min_share\neu,FR,EU,0.3\neu,,EU,0.2\n")
    assert nightly(settings, "--protect-top", "1") == 0
    verdict = json.loads((tmp_path / "last_good.json").read_text())
    french = next(row for row in verdict["groups"] if (row["segment"], row["group_name"]) == ("FR", "EU"))
    assert verdict["users"] == 350 and 0.3 <= min(french["visibility"], french["exposure"]) < 0.31
    assert pl.read_parquet(tmp_path / "prices.parquet").filter(name="protect_top")["number"].item() == 1
