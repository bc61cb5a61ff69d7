"""One file serves old and new dependencies. GEOFAIR_LOWEST_PYTHON names a Python with us at the floors."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from geofair_db.store.sqltext import statements
from tests.formats.test_plain_duckdb import read

LOWEST_PYTHON = os.environ.get("GEOFAIR_LOWEST_PYTHON")
pytestmark = pytest.mark.skipif(
    not LOWEST_PYTHON, reason="set GEOFAIR_LOWEST_PYTHON to a Python that has our lowest dependencies"
)
OPEN = """
import sys

import polars as pl

import geofair_db
from tests.formats.make import fill
from tests.shop import CANDIDATES

with geofair_db.connect(sys.argv[1]) as db:
"""
# Ids of text make the views anew, and a prune writes the whole file again.
CHANGE = """
    texts = CANDIDATES.with_columns(user_id=pl.format("u{}", "user_id"))
    db.load_candidates(texts, run="texts", k=2, allow_mismatch=True)
    db.rerank("plain", into="again", basis="items")
    db.prune()
"""
CHECK = """
    assert db.lists("again").equals(db.lists("fair"))
    db.rerank("texts", into="lawful", scheme="union", basis="law")
    assert db.gate("lawful", tolerance=0)
"""


def run(python, path, lines):
    root = Path(__file__).parents[2]
    ended = subprocess.run([python, "-c", OPEN + lines, path], cwd=root, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def assert_both_read_the_same(path):
    lowest = read(LOWEST_PYTHON, path, "main")
    newest = read(sys.executable, path, "main")
    assert lowest["duckdb"] != newest["duckdb"]
    assert set(newest["views"]) == set(statements("views"))
    assert lowest["views"] == newest["views"]


@pytest.mark.parametrize("maker_is_lowest", [True, False])
def test_each_version_reads_and_changes_the_file_that_the_other_wrote(maker_is_lowest, tmp_path):
    maker, other = (LOWEST_PYTHON, sys.executable) if maker_is_lowest else (sys.executable, LOWEST_PYTHON)
    path = tmp_path / "shop.duckdb"
    run(maker, path, "    fill(db)")
    assert_both_read_the_same(path)
    run(other, path, CHANGE)
    assert_both_read_the_same(path)
    run(maker, path, CHECK)
