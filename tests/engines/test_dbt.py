"""The dbt package and its example, run by dbt itself."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from geofair_db.engines.dbt import macro
from tests.engines import servers, worlds
from tests.engines.pages import ROOT, copy_project, run_page, shell

pytestmark = pytest.mark.xdist_group("postgres")
MACRO = "dbt/geofair/macros/measured.sql"
PASSING = {
    "wide": {"tolerance": 0.5, "scheme": "country"},
    "by_segment": {"tolerance": 0.5, "scheme": "bloc", "basis": "law", "per_segment": True},
}
FAILING = {
    "narrow": {"tolerance": 0.01},
    "no_such_scheme": {"tolerance": 1, "scheme": "it's"},
    "not_pooled": {"tolerance": 1, "scheme": "bloc", "basis": "law"},
}


@pytest.fixture(scope="module")
def dbt():
    if reason := servers.missing("dbt"):
        pytest.skip(reason)


def statuses(project):
    results = json.loads((project / "target/run_results.json").read_text())["results"]
    return {result["unique_id"].split(".")[2]: result["status"] for result in results}


def test_the_package_is_what_the_files_in_sql_give():
    assert (ROOT / MACRO).read_text() == macro(), f"Run: python -m geofair_db.engines.dbt {MACRO}"


def test_the_example_passes_when_re_ranked_and_fails_on_the_plain_lists(dbt, tmp_path):
    (fair, plain, _), _ = run_page("dbt.md", tmp_path)
    assert "PASS continents_get_their_share" in fair
    assert "exit code 1" in plain
    assert statuses(tmp_path / "dbt/example") == {
        "served_lists": "success",
        "continents_get_their_share": "fail",
    }


@pytest.fixture(scope="module")
def built(dbt, tmp_path_factory):
    """Build a project that sets every variable. Its tables are named as they would be on our server."""
    folder, tables = tmp_path_factory.mktemp("dbt"), worlds.tables()
    tables["lists"] = worlds.with_ranks(tables.pop("candidates"), scores=False)
    tables["strangers"] = tables["lists"].with_columns(pl.col("item_id") + 100)
    tables["catalogue"] = tables["catalogue"].with_columns(segment=pl.lit(None, pl.String))
    tables["country_groups"] = pl.DataFrame({"scheme": "bloc", "country": ["FR", "DE"], "group_name": "EU"})
    tables["targets"] = worlds.ranges({"EU": (0.3, 1)}).with_columns(
        scheme=pl.lit("bloc"), basis=pl.lit("law"), segment=pl.lit(worlds.ODD[0])
    )
    copy_project(folder)
    warehouse = servers.DuckDB(folder / "postgres.duckdb")
    warehouse.con.execute("create schema public; use public")
    for name, frame in tables.items():
        warehouse.put(name, frame)
    warehouse.con.close()

    def checks(cases):
        return [
            {"geofair.geofair_within_tolerance": {"name": name, "arguments": case}}
            for name, case in cases.items()
        ]

    variables = {f"geofair_{name}": f"{{{{ source('public', '{name}') }}}}" for name in tables}
    tested = {"lists": checks(PASSING | FAILING), "strangers": checks({"unlabelled": {"tolerance": 1}})}
    files = {
        "dbt_project.yml": {
            "name": "own",
            "profile": "own",
            "vars": variables | {"geofair_k": 7, "geofair_coproductions": "first"},
        },
        "profiles.yml": {
            "own": {
                "target": "t",
                "outputs": {"t": {"type": "duckdb", "path": "postgres.duckdb", "schema": "public"}},
            }
        },
        "packages.yml": {"packages": [{"local": "dbt/geofair"}]},
        "models/sources.yml": {
            "sources": [
                {
                    "name": "public",
                    "tables": [{"name": name, "data_tests": tested.get(name, [])} for name in tables],
                }
            ]
        },
    }
    (folder / "models").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    shell("dbt deps; dbt run; dbt test || true", folder)
    return folder, tables


def test_the_generic_test_fails_outside_the_tolerance_and_where_it_cannot_check(built):
    assert statuses(built[0]) == dict.fromkeys(PASSING, "pass") | dict.fromkeys(
        [*FAILING, "unlabelled"], "fail"
    )


@pytest.mark.parametrize("where", ["duckdb", "postgres"])
def test_the_models_give_the_rows_of_the_views(built, db, where, request):
    folder, tables = built
    db.load_countries(tables["countries"], coproductions="first")
    db.load_candidates(tables["lists"], run="lists", k=7)
    for name in ("segments", "ratings", "catalogue"):
        getattr(db, f"load_{name}")(tables[name])
    db.load_groups(tables["country_groups"], scheme="bloc")
    db.load_targets(tables["targets"], scheme="bloc", basis="law")
    engine = (
        servers.DuckDB(folder / "postgres.duckdb") if where == "duckdb" else request.getfixturevalue(where)
    )
    for name, frame in tables.items() if where == "postgres" else ():
        engine.put(name, frame)
    for view in ("disparity", "disparity_by_segment", "representation", "item_groups"):
        compiled = (folder / f"target/compiled/geofair/models/geofair_{view}.sql").read_text()
        found = engine.run(compiled if where == "postgres" else f"from public.geofair_{view}")
        stored = db.frame(f"from {view}").with_columns(pl.col("^item_id$").cast(pl.String))
        # The package reads no opinions, and omits an item with no country that is not in the catalogue.
        stored, found = (
            rows.drop("mean_rating", strict=False).filter(pl.col("group_name") != "unknown")
            for rows in (stored, found)
        )
        keys = stored.select(pl.col(pl.String)).columns
        assert_frame_equal(found.sort(keys), stored.sort(keys), rel_tol=0, abs_tol=1e-9)
