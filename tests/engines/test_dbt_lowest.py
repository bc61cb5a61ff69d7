"""The dbt package on the oldest dbt that it allows. GEOFAIR_OLD_DBT names that version's program."""

import json
import os
import re
import shlex

import pytest

from tests.engines.pages import ROOT, shell
from tests.engines.projects import Project, statuses
from tests.engines.worlds import in_order, lists_of, prices_of
from tests.shop import CANDIDATES, COUNTRIES, VISIBILITY_GAP, stock

OLD_DBT = os.environ.get("GEOFAIR_OLD_DBT")


@pytest.mark.skipif(not OLD_DBT, reason="set GEOFAIR_OLD_DBT to the oldest dbt that the package allows")
def test_the_oldest_dbt_builds_the_models_the_test_and_the_lists(db, tmp_path):
    stock(db).rerank("plain", into="fair")
    tables = {
        "countries": COUNTRIES,
        "candidates": CANDIDATES,
        "prices": prices_of(db, "fair", tmp_path),
        "plain": db.frame("select user_id, item_id, rank from top_k where run = 'plain'"),
    }
    project = Project(tmp_path, process=None)
    project.set_up(
        tables,
        {"lists": "plain", "countries": "countries", "k": 2},
        tests={"plain": {"loose": {"tolerance": 0.4}, "tight": {"tolerance": 0.1}}},
        models={"repaired": "{{ geofair.rerank(ref('candidates'), ref('prices')) }}"},
    )
    printed = shell(f"{shlex.quote(OLD_DBT)} build || true", tmp_path)  # One test is to fail.
    assert "Done. PASS=" in printed, printed

    allowed = re.search(r'require-dbt-version: ">=(.+)"', (ROOT / "dbt/geofair/dbt_project.yml").read_text())
    ran = json.loads((tmp_path / "target/run_results.json").read_text())["metadata"]["dbt_version"]
    assert ran == allowed[1]
    assert statuses(tmp_path, "test") == {"loose": "pass", "tight": "fail"}
    assert set(statuses(tmp_path, "model").values()) == {"success"}
    engine = project.engine()
    gaps = engine.run("select disparate_visibility from geofair_disparity where scheme = 'majority'")
    assert gaps["disparate_visibility"].max() == pytest.approx(VISIBILITY_GAP)
    assert in_order(engine.run("select * from repaired")) == lists_of(db, "fair")
