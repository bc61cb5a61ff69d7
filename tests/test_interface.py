"""The command and Python offer the same verbs and options, in the same words."""

import dataclasses
import inspect
import pickle
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db import option_help
from geofair_db.cli import main
from geofair_db.cli.parser import verb_named
from geofair_db.engines import spark
from geofair_db.options import options_of
from geofair_db.policies.policy_options import RepairOptions
from geofair_db.policies.reranks import STORED_WITH_RUN
from geofair_db.store.duckdb_version import IS_DUCKDB_1
from geofair_db.verbs import VERBS
from geofair_db.warehouse.specs import RerankSpec
from tests.cases import generate

CALLS = [verb_named(name) for name in (*VERBS, "lists")]


def test_help_in_python_and_on_the_command_explain_an_option_alike(db, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["rerank", "--help"])
    said = " ".join(capsys.readouterr().out.split())
    assert "--protect-top N keep this many top ranks of every list unchanged" in said
    for call in (db.rerank, geofair_db.rerank, geofair_db.repair):
        assert "protect_top: keep this many top ranks of every list unchanged" in call.__doc__
        assert all(f"\n    {name}: " in call.__doc__ for name in inspect.signature(call).parameters)
    assert "\n    encoding: " in db.load_countries.__doc__ and "bpr 64" in db.recommend.__doc__


def test_the_glossary_has_each_option_in_its_place_and_nothing_else():
    used = {"schema"}
    for verb, option in ((call.__name__, option) for call in CALLS for option in options_of(call)):
        key = next(key for key in (f"{verb}.{option.name}", option.name) if key in option_help.MEANINGS)
        # In NumPy 1, the type of an array is a union that includes bool.
        is_array_union = option.name == "user_ids" and np.__version__.startswith("1.")
        is_switch = bool in option.types and not is_array_union
        assert (key in option_help.SWITCHES) == is_switch, key
        assert all(f'"{word}"' in option.meaning for word in option.choices if isinstance(word, str)), key
        used.add(key)
    assert used == set(option_help.MEANINGS)


def test_each_option_of_a_policy_has_a_default_and_a_column(db):
    options = {"schemes" if name == "scheme" else name for name in RepairOptions.__annotations__}
    fields = {field.name for field in dataclasses.fields(geofair_db.Policy)}
    assert options == fields - {"rank_weights"}, "PolicyOptions and Policy must have the same options."
    columns = set(generate(0, 20).load(db).frame("from geofair_reranks").columns)
    assert fields - columns == set(STORED_WITH_RUN), "sql/schema/geofair_reranks.sql lacks a column."


def test_each_option_of_a_policy_reaches_serving_and_the_sql_or_only_sets_targets():
    only_set_targets = {"schemes", "basis", "rank_weights", "tolerance"}
    in_serving = {"passes": "both_passes", "per_segment": "admit"}
    in_sql = {"passes": "both_passes", "max_changes": "newcomers", "loss": "relative"}
    options = {field.name for field in dataclasses.fields(geofair_db.Policy)} - only_set_targets
    for applier, other_names in ((geofair_db.Prices, in_serving), (RerankSpec, in_sql)):
        fields = {field.name for field in dataclasses.fields(applier)}
        lacking = {option for option in options if other_names.get(option, option) not in fields}
        assert not lacking, f"{applier.__name__} would ignore these options. See docs/contributing.md."


def test_every_way_to_repair_shows_the_options_of_a_policy_and_refuses_a_misspelt_one(db):
    frontiers = (db.frontier, geofair_db.frontier)
    for call in (db.rerank, *frontiers, geofair_db.repair, geofair_db.rerank, spark.repair, spark.rerank):
        lacking = set(RepairOptions.__annotations__) - set(inspect.signature(call).parameters)
        assert lacking == ({"tolerance"} if call in frontiers else set())
        with pytest.raises(
            TypeError, match=rf"^{call.__name__}\(\) .* 'protect_to'. Did you mean 'protect_top'"
        ):
            call("plain", protect_to=1)
    with pytest.raises(TypeError, match="'tolerance'"):
        db.frontier("plain", tolerance=0.01)


def test_tab_completion_finds_the_public_names_and_every_result_type():
    assert {"connect", "rerank", "repair", "measure", "Database", "Prices", "Repaired"} <= set(
        dir(geofair_db)
    )
    for call in CALLS:
        result = inspect.signature(call).return_annotation
        if result.__module__.startswith("geofair_db"):
            assert getattr(geofair_db, result.__name__) is result


def test_a_command_imports_only_its_own_verb(tmp_path):
    script = "import sys; from geofair_db.cli import main; main(['runs', 'none.duckdb']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert "geofair_db.verbs.runs" in loaded
    assert not {"geofair_db.verbs.rerank", "highspy", "matplotlib", "sqlglot", "scipy"} & set(loaded)
    assert "geofair_db.solver" not in loaded


@pytest.mark.skipif(IS_DUCKDB_1, reason="DuckDB 1 imports pandas itself, if that is installed")
def test_an_export_starts_without_the_libraries_for_arrays(tmp_path):
    with geofair_db.connect(tmp_path / "db") as db:
        generate(0, 20).load(db)
    words = ["export", "db", "plain", "lists.csv"]
    script = f"import sys; from geofair_db.cli import main; assert not main({words}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert "duckdb" in loaded and not {"numpy", "polars"} & set(loaded)


def test_a_notebook_shows_the_gaps_and_the_curve_and_names_stay_text(db):
    generate(0, 60).load(db, run="<b>")
    rows, steps = db.measure(scheme="majority"), db.frontier("<b>", steps=2)
    for shown in (rows, steps, db.runs(), db.rerank("<b>", into="fair"), db.compare("<b>", "fair")):
        assert "&lt;b&gt;" in shown._repr_html_() and "<b>" not in shown._repr_html_()
    assert re.search(rf"US .* {rows['disparate_exposure'][0]:.4f}\n", rows._repr_html_())
    assert "<svg" in steps._repr_html_()
    assert isinstance(rows, pl.DataFrame) and "<table" in rows.select("k")._repr_html_()
    assert pickle.loads(pickle.dumps(rows)).equals(rows)


def test_a_database_shows_its_verbs_and_no_plumbing(db):
    assert {name for name in dir(db) if name[0] != "_"} == {*VERBS, "lists", "con", "frame", "close"}
    assert next(iter(inspect.signature(db.rerank).parameters)) == "run"


def test_an_error_spells_options_as_its_caller_does_and_leaves_names_alone(tmp_path, geofair):
    with geofair_db.connect(tmp_path / "db") as db:
        case = generate(0, 20)
        case.load(db, run="--k load-log")
        with pytest.raises(geofair_db.InputError, match=r'"--k load-log" exists. Pass replace=True, or'):
            db.load_candidates(case.candidates, run="--k load-log")
        db.rerank("--k load-log", into="fair")
    assert "exists. Pass --replace, or" in geofair("rerank", tmp_path / "db", "--into", "fair", "plain")[2]
