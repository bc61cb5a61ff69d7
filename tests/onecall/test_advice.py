"""Every option that an error names exists in the interface that raised it, and following the advice works."""

import ast
import inspect
import re
import sys
from pathlib import Path

import polars as pl
import pytest

import geofair_db
from geofair_db import InputError, option_help
from geofair_db.ingest.columns.roles import Role
from geofair_db.onecall.call_options import TableOptions
from geofair_db.onecall.tables import OWN_OPTIONS
from tests.onecall.experiment import generate, in_pandas, ratings_of, table_of

ROOT = Path(geofair_db.__file__).parent
WORLD = generate(5)
CANDIDATES = WORLD.frame()
COUNTRIES = table_of(WORLD.countries, "country")
USERS = pl.DataFrame({"user_id": range(80)})
TABLES = {
    "candidates": CANDIDATES,
    "countries": COUNTRIES,
    "groups": table_of(WORLD.groups, "group_name"),
    "targets": pl.DataFrame({"group_name": ["head"], "share": [0.3]}),
    "test": ratings_of(WORLD.test),
    "ratings": ratings_of(WORLD.train),
    "segments": USERS.with_columns(segment=pl.format("s{}", pl.col("user_id") % 2)),
    "traffic": USERS.with_columns(weight=1 + pl.col("user_id") % 3),
}
# Options in modules that the one call runs, with the reason why their errors cannot reach it.
CANNOT_ARISE = {
    "replace": "its own store starts empty, or is a copy in which it replaces what it must",
    "drop_targets": "it drops the targets of its copy by itself",
    "schema": "that is an option of connect",
    **dict.fromkeys(("make_up", "since", "until", "by", "surface"), "those errors are about a stored log"),
}


def options_named_in(path):
    """Return the options in a module's strings, leaving out its docstrings."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    strings = [
        node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings
    ]
    flags = re.findall(r"(?<![\w-])--(?:no-)?([a-z][a-z-]*)", " ".join(strings))
    return {flag.replace("-", "_") for flag in flags}


def modules_and_roles_of(call):
    """Return the modules that a call runs, and the options that name the columns which it looks for."""
    modules, options = set(), set()

    def watch(frame, event, argument):
        if (
            event == "call"
            and frame.f_code.co_name != "<module>"
            and "__module__" not in frame.f_code.co_names
        ):
            modules.add(frame.f_code.co_filename)
            role = frame.f_locals.get("self") if frame.f_code.co_name == "matches" else None
            if isinstance(role, Role) and role.flag.startswith("--"):
                options.add(role.flag[2:].replace("-", "_"))

    sys.setprofile(watch)
    try:
        call()
    finally:
        sys.setprofile(None)
    return {path for path in map(Path, modules) if path.is_relative_to(ROOT)}, options


@pytest.mark.parametrize("name", ["repair", "rerank", "measure", "frontier"])
def test_the_one_call_has_every_option_that_its_errors_can_name(name, tmp_path):
    call = getattr(geofair_db, name)
    parameters = inspect.signature(call).parameters
    files = {table: tmp_path / f"{table}.csv" for table in TABLES if table in (*parameters, "candidates")}
    for table, path in files.items():
        TABLES[table].write_csv(path)
    candidates = files.pop("candidates")
    modules, named = modules_and_roles_of(lambda: call(candidates, **files))
    # The readers of other kinds of source could have run too.
    modules |= {*ROOT.glob("ingest/formats/*.py"), *ROOT.glob("ingest/columns/*.py")}
    modules |= set(ROOT.glob("ingest/countries/*.py"))
    named |= {option for path in modules for option in options_named_in(path)}
    assert {"aliases", "country", "score", "separator", "allow_mismatch", "query"} <= named
    assert named - {*parameters, *TableOptions.__annotations__} <= set(CANNOT_ARISE)


def test_each_table_takes_the_options_of_its_loader():
    assert {option for options in OWN_OPTIONS.values() for option in options} <= set(
        TableOptions.__annotations__
    )
    assert set(geofair_db.ingest.ReadOptions.__annotations__) <= set(TableOptions.__annotations__)


def test_no_message_of_the_verbs_names_an_option_that_none_has():
    known = {key.rpartition(".")[2] for key in option_help.MEANINGS}
    for part in ("ingest", "metrics", "policies", "reranking", "solver", "store", "verbs", "onecall"):
        for path in (ROOT / part).rglob("*.py"):
            assert options_named_in(path) <= known, path


@pytest.fixture(scope="module")
def wanted():
    return geofair_db.repair(**TABLES)


def replaced(table, old, new):
    return {table: TABLES[table].rename({old: new})}


@pytest.mark.parametrize(
    ("tables", "advice"),
    [
        (replaced("candidates", "score", "y_hat"), {"score": "y_hat"}),
        (replaced("candidates", "user_id", "who"), {"user": "who"}),
        (replaced("candidates", "item_id", "what"), {"item": "what"}),
        (replaced("countries", "item_id", "what"), {"item": "what"}),
        (replaced("countries", "country", "made"), {"country": "made"}),
        (replaced("groups", "group_name", "bucket"), {"group": "bucket"}),
        (replaced("targets", "share", "wish"), {"share": "wish"}),
        (replaced("segments", "segment", "cohort"), {"segment": "cohort"}),
        (replaced("test", "user_id", "who") | replaced("ratings", "user_id", "who"), {"user": "who"}),
        (
            {"countries": COUNTRIES.with_columns(pl.col("country").replace("FR", "Gaul"))},
            {"aliases": {"Gaul": "FR"}},
        ),
        (
            {"candidates": in_pandas(CANDIDATES.select("user_id", "item_id", distance=-pl.col("score")))},
            {"query": 'select *, -"distance" as score from source'},
        ),
    ],
)
def test_following_the_advice_gives_the_result_of_clean_frames(wanted, tables, advice):
    (option,) = advice
    with pytest.raises(InputError, match=rf"\b{option}="):
        geofair_db.repair(**TABLES | tables)
    made = geofair_db.repair(**TABLES | tables, **advice)
    assert made.outcomes.equals(wanted.outcomes) and made.ndcg == wanted.ndcg


def test_an_error_says_how_to_aim_an_option_at_its_file(tmp_path):
    CANDIDATES.write_csv(tmp_path / "candidates.csv")
    COUNTRIES.rename({"item_id": "what"}).write_csv(tmp_path / "countries.csv")
    files = tmp_path / "candidates.csv", tmp_path / "countries.csv"
    with pytest.raises(InputError, match=r'(?s)^In countries=: .* write item=\{"countries": \.\.\.\}'):
        geofair_db.rerank(*files)
    lists = geofair_db.rerank(CANDIDATES, COUNTRIES)
    assert geofair_db.rerank(*files, item={"countries": "what"}).equals(lists)
    assert geofair_db.rerank(CANDIDATES, files[1], item="what").equals(lists)
    with pytest.raises(InputError, match='set for "candidates", "countries", but not "country"'):
        geofair_db.rerank(*files, item={"country": "what"})


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"basis": "ratings"}, "Pass ratings=, or use"),
        ({"per_segment": True}, "Pass segments=, or leave out"),
        ({"targets": {"Asia": 0.1}, "scheme": "continent"}, "Load it with countries=."),
    ],
)
def test_a_call_without_a_database_is_not_sent_to_a_loader(options, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        geofair_db.rerank(CANDIDATES, groups=WORLD.groups, **options)
