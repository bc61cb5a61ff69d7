"""Long work shows on a terminal, and nowhere else."""

import re
import sys
import threading

import polars as pl
import pytest

import geofair_db
from geofair_db import progress
from tests.cases import generate

RATINGS = pl.DataFrame({"user_id": [1, 1, 2, 2, 3], "item_id": [1, 2, 2, 3, 1], "rating": [5, 3, 4, 1, 2]})


@pytest.fixture
def terminal(monkeypatch):
    """Take all work for long, and return a switch for the terminal."""
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setenv("COLUMNS", "120")
    return lambda: monkeypatch.setattr(sys.stderr, "isatty", lambda: True)


@pytest.mark.parametrize(
    ("words", "tasks"),
    [
        ("load-candidates rows.csv --run new --replace", ["reading", "sorting and storing"]),
        ("rerank plain --dry-run", ["reading candidates", "choosing items", "ordering items"]),
        ("frontier plain --steps 3", ["steps"]),
        ("recommend biasedmf --depth 10 --replace", ["training", "ranking"]),
        ("recommend userknn --depth 10 --replace", ["training", "ranking"]),
    ],
)
def test_the_command_shows_its_tasks_on_a_terminal_and_never_in_a_log(
    geofair, terminal, tmp_path, monkeypatch, words, tasks
):
    monkeypatch.chdir(tmp_path)
    (verb, *rest), case = words.split(), generate(0, 20)
    case.candidates.write_csv("rows.csv")
    with geofair_db.connect("db") as db:
        db.load_ratings(RATINGS) if verb == "recommend" else case.load(db, run="plain")
    code, said, errors = geofair(verb, "db", *rest)
    assert (code, errors) == (0, "")
    terminal()
    code, out, errors = geofair(verb, "db", *rest)
    assert (code, out) == (0, said)
    assert all(f"{verb}: {task}" in errors for task in tasks) and re.search(r"\r +\r$", errors)
    assert geofair(verb, "db", *rest, "--quiet") == (0, said, "")


def test_python_shows_progress_only_on_request(terminal, capsys):
    terminal()
    for asked in (False, True):
        with geofair_db.connect(":memory:", progress=asked) as db:
            db.load_ratings(RATINGS)
        assert ("load-ratings: reading" in capsys.readouterr().err) == asked
    with geofair_db.connect(":memory:") as db:
        db.load_ratings(RATINGS)
        db.recommend("mostpop", progress=True)
    assert "recommend: ranking" in capsys.readouterr().err


def test_the_clock_runs_while_a_verb_names_no_task_and_quick_work_shows_nothing(
    terminal, monkeypatch, capsys
):
    terminal()
    monkeypatch.setattr(progress, "DELAY_SECONDS", 3600)
    with progress.shown("publish", wanted=True), progress.task("copying"):
        pass
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    drawn = threading.Event()
    monkeypatch.setattr(sys.stderr, "flush", drawn.set)
    with progress.shown("publish", wanted=True):
        assert drawn.wait(60)
    assert capsys.readouterr().err.startswith("publish [00:0")
