"""Ctrl-C, unexpected errors and limits, as the command meets them."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from geofair_db import limits
from geofair_db.cli import main
from tests.shop import CANDIDATES, contents, listing
from tests.store.processes import PATIENCE, python

ENDLESS = "select count(*) from range(1e15::bigint) where range % 7 = 1"
# `drop` is made to run a query that would never end, once it has deleted its rows.
STUCK = f"""
import sys
from geofair_db.store import runs
delete = runs.delete
def stuck(store, run_id):
    delete(store, run_id)
    print("stuck", flush=True)
    getattr(store, HOW)("{ENDLESS}")
runs.delete = stuck
"""
COMMAND = "\nfrom geofair_db.cli import main\nraise SystemExit(main())"
NOTICE = "geofair: Interrupted. A change is written whole or not at all.\n"


def signalled(script, *arguments, number=signal.SIGINT):
    """Send the signal soon after the script has printed a line. Return its exit status as a shell sees it."""
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    line = [sys.executable, "-c", heeding + script, *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
            process.send_signal(number)
            out, errors = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    return 128 - process.returncode if process.returncode < 0 else process.returncode, out, errors


@pytest.mark.parametrize(
    ("how", "number"), [("rows", signal.SIGINT), ("frame", signal.SIGINT), ("rows", signal.SIGTERM)]
)
def test_a_signal_inside_duckdb_ends_the_command_quietly(path, how, number):
    before = contents(path)
    ended = signalled(f"HOW = {how!r}{STUCK}{COMMAND}", "drop", path, "plain", number=number)
    assert ended == (128 + number, "", NOTICE)
    assert contents(path) == before


def test_in_python_ctrl_c_is_a_keyboard_interrupt_and_the_database_stays_usable(path):
    script = f"""HOW = "rows"{STUCK}
import geofair_db
with geofair_db.connect(sys.argv[1]) as db:
    try:
        db.drop("plain")
    except KeyboardInterrupt:
        print(db.runs()["run"].to_list())
"""
    assert signalled(script, path) == (0, "['plain']\n", "")


def test_an_interrupted_first_load_leaves_no_file(tmp_path):
    script = """
import time
from geofair_db.store import schema
schema.create = lambda *_: (print("stuck", flush=True), time.sleep(1000))
from geofair_db.cli import signals
signals.GRACE_SECONDS = 100
"""
    assert signalled(script + COMMAND, "load-countries", tmp_path / "new.duckdb", "any.csv") == (
        130,
        "",
        NOTICE,
    )
    assert not listing(tmp_path)


def test_ctrl_c_during_the_imports_is_quiet_too():
    script = """
import sys, time
def slow(event, details):
    if event == "import" and details[0] == "polars":
        print("stuck", flush=True)
        time.sleep(1000)
sys.addaudithook(slow)
"""
    assert signalled(script + COMMAND, "--version") == (130, "", NOTICE)


def test_a_broken_installation_is_not_taken_for_a_failed_gate():
    assert python("import sys; sys.modules['polars'] = None" + COMMAND, "--version").returncode == 2


class Panic(BaseException):
    """Like a panic in Polars, which `except Exception` misses."""


@pytest.mark.parametrize(
    "error", [KeyError("postgresql://ann:secret@/shop"), Panic("\x1b[2J"), MemoryError()]
)
def test_an_unexpected_error_is_never_taken_for_a_failed_gate(geofair, path, monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr("geofair_db.store.runs.find", fail)
    code, out, errors = geofair("gate", path, "plain", "--tolerance", 0)
    assert (code, out, errors[:9]) == (2, "", "geofair: ")
    assert not any(word in errors for word in ("Traceback", "secret", "\x1b"))


def test_the_traceback_is_shown_on_request(geofair, path, monkeypatch):
    monkeypatch.setenv("GEOFAIR_TRACEBACK", "1")
    monkeypatch.setattr("geofair_db.store.store.Store.frame", lambda *query: 1 / 0)
    code, _, errors = geofair("runs", path)
    assert (code, "Traceback" in errors) == (2, True)


def test_a_complaint_about_arguments_shows_no_password(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["runs", "shop.duckdb", "postgresql://ann:secret@/shop"])
    assert "secret" not in capsys.readouterr().err


def test_a_reader_that_has_gone_changes_no_verdict(path):
    read, write = os.pipe()
    os.close(read)
    with os.fdopen(write, "w") as gone:
        options = {"capture_output": False, "stdout": gone, "stderr": subprocess.PIPE}
        ended = python(COMMAND, "gate", path, "plain", "--tolerance", 0, **options)
    assert (ended.returncode, ended.stderr) == (1, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_result_that_cannot_be_printed_exits_2(path):
    with Path("/dev/full").open("w") as full:
        ended = python(COMMAND, "runs", path, capture_output=False, stdout=full, stderr=full)
    assert ended.returncode == 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_k_and_groups_past_their_limits_are_refused_under_a_memory_cap(path, tmp_path):
    CANDIDATES.write_parquet(tmp_path / "lists.parquet")
    # A table of items by groups would take 80 GB here.
    labels = pl.select(item_id=pl.int_range(1, 100_001)).with_columns(group_name=pl.format("g{}", "item_id"))
    labels.write_parquet(tmp_path / "labels.parquet")
    script = """
import re, resource, sys
from geofair_db.cli import main
db = sys.argv[1]
main(["measure", db])
used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**30, used + 2**30))
for words in sys.argv[2:]:
    verb, *rest = words.split()
    assert main([verb, db, *rest]) == 2
"""
    refused = [
        "load-candidates lists.parquet --run big --k 2000000000",
        f"rerank plain --into big --k {10**30}",
        f"frontier plain --k {limits.MAX_K + 1}",
        "recommend mostpop --k 2000000000",
        "load-groups labels.parquet --scheme many --allow-mismatch",
    ]
    before = contents(path)
    threads = {"POLARS_MAX_THREADS": "2"}
    ended = python(script, path, *refused, cwd=tmp_path, env=os.environ | threads)
    assert ended.returncode == 0, ended.stderr
    assert ended.stderr.count(f"k must be a whole number from 1 to {limits.MAX_K:,}") == 4
    assert f"{limits.MAX_GROUPS:,}" in ended.stderr.splitlines()[-1]
    assert contents(path) == before
