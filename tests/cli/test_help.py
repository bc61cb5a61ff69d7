"""`--help` lists every verb under its job, and the examples that it prints work."""

import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest

from geofair_db.cli import help_text, main
from geofair_db.verbs import VERBS

ROOT = Path(__file__).parents[2]
COMMAND = re.compile(r"^  geofair (.*)", re.MULTILINE)


@pytest.fixture
def help_of(capsys):
    def printed(*verb):
        with pytest.raises(SystemExit, match="0"):
            main([*verb, "--help"])
        return capsys.readouterr().out

    return printed


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in [*ROOT.glob("data/sample/*.csv"), *ROOT.glob("examples/*.csv")]:
        shutil.copy(path, tmp_path)
    pl.read_csv("countries.csv").select("item_id").unique().write_csv("on_offer.csv")
    Path("monday.csv").write_text("timestamp,item_id,rank\n2026-03-02 10:00,1,1\n2026-03-02 10:00,2,2\n")


def test_the_overview_lists_each_verb_once_under_its_job(help_of):
    overview = help_of().partition("\noptions:")[0]
    listed = re.findall(r"^  ([a-z-]+) ", overview, re.MULTILINE)
    assert sorted(listed) == sorted(verb.replace("_", "-") for verb in VERBS)
    assert "Repair:\n  rerank " in overview


def test_the_first_steps_work_on_their_own(help_of, geofair, example_files):
    commands = COMMAND.findall(help_of())
    assert len(commands) == 4
    for command in commands:
        code, out, err = geofair(*shlex.split(command))
        assert code == 0, out + err


def test_every_verb_prints_an_example_that_works(help_of, geofair, example_files):
    assert set(help_text.EXAMPLES) == set(VERBS)
    for verb in help_text.EXAMPLES:
        [command] = COMMAND.findall(help_of(verb.replace("_", "-")))
        code, out, err = geofair(*shlex.split(command))
        assert code == 0, command + out + err


def test_the_usage_line_shows_what_is_required(help_of):
    assert help_of("gate").startswith("usage: geofair gate DB RUN --tolerance N [options]\n")
