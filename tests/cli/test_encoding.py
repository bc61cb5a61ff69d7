"""Results and files are UTF-8, whatever the platform would choose."""

import io
import os
import subprocess
import sys

import polars as pl
import pytest

import geofair_db
from geofair_db.cli import main

NAME = "Łódź 日本"


@pytest.fixture
def named(path):
    with geofair_db.connect(path) as db:
        db.load_groups(pl.DataFrame({"group_name": [NAME], "country": ["FR"]}), scheme="own")
        db.rerank("plain", into=NAME, scheme="own")
    return str(path)


@pytest.mark.parametrize(
    "words",
    [
        ["sql", NAME, "--dialect", "duckdb", "--candidates", "c", "--countries", "n"],
        ["measure", NAME, "--format", "csv"],
        ["runs", "--format", "json"],
        ["drop", NAME],
    ],
)
def test_results_are_utf8_with_line_feeds_on_a_stream_like_that_of_windows(named, monkeypatch, words):
    printed = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed, encoding="cp1252", newline="\r\n"))
    assert main([words[0], named, *words[1:]]) == 0
    assert NAME.encode() in printed.getvalue()
    assert b"\r" not in printed.getvalue()


def test_the_command_leaves_no_encoding_to_the_platform(named, tmp_path):
    """Python raises here wherever we open a text file without naming its encoding."""
    page = tmp_path / "page.html"
    python = [sys.executable, "-X", "warn_default_encoding", "-W", "error::EncodingWarning"]
    python += ["-W", "ignore::EncodingWarning:lazy_loader"]  # It reads __init__.pyi, which is ASCII.
    ended = subprocess.run(
        [*python, "-m", "geofair_db", "report", named, NAME, "--out", page],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert NAME.encode() in ended.stdout
    assert NAME.encode() in page.read_bytes()


def test_an_error_escapes_what_the_terminal_cannot_show(path, monkeypatch):
    printed = io.BytesIO()
    monkeypatch.setattr(sys, "stderr", io.TextIOWrapper(printed, "ascii", errors="backslashreplace"))
    assert main(["drop", str(path), "日本"]) == 2
    assert rb'"\u65e5\u672c"' in printed.getvalue()
