"""dbt's macro with a table of item prices, in a project that has no variables."""

import pytest

from tests.engines.policies import POLICIES
from tests.engines.projects import Project, results, statuses
from tests.engines.test_item_prices import fit_policy
from tests.engines.worlds import ODD, in_order, item_prices_of, lists_of

# The name of a policy, the kind of its ids, and the arguments that it needs.
CASES = [
    ("zeros under the default loss", "integer", ""),
    (
        "three schemes in each segment, with traffic and rank weights",
        "text",
        f"ties_by='text', per_segment=true, segments=ref('segments1'), fallback={ODD[0]!r}",
    ),
    (
        "log-odds below editors' picks of any score, with zeros",
        "integer",
        "ties_by='input', loss='log-odds', protect_top=2, max_changes=3",
    ),
]
assert {name for name, _, _ in CASES} <= POLICIES.keys()


@pytest.mark.parametrize(
    "adapter",
    ["duckdb", *(pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("postgres", "trino"))],
)
def test_the_macro_gives_the_lists_of_rerank_in_the_dialect_of_the_adapter(
    dbt, copy_of, adapter, tmp_path, request
):
    project = Project(tmp_path, dbt, None if adapter == "duckdb" else request.getfixturevalue(adapter))
    tables, models, right = {}, {}, {}
    for number, (name, ids, arguments) in enumerate(CASES):
        db, given = copy_of(fit_policy, name, ids)
        tables[f"candidates{number}"] = given["candidates"]
        tables[f"prices{number}"] = item_prices_of(db, "fair", tmp_path)
        if "segments" in arguments:
            tables[f"segments{number}"] = given["segments"]
        call = f"geofair.rerank(ref('candidates{number}'), item_prices=ref('prices{number}'), {arguments})"
        models[f"lists{number}"] = f"{{{{ {call} }}}}"
        right[f"lists{number}"] = lists_of(db, "fair")
    models["unsuited"] = "{{ geofair.rerank(ref('candidates2'), item_prices=ref('prices2')) }}"
    project.set_up(tables, {}, models=models)

    if adapter == "duckdb":
        project.dbt("run --empty")
        assert set(statuses(project.folder).values()) == {"success"}
    project.dbt("run")
    needed = "protect_top=2, max_changes=3, loss=log-odds, ties_by=input"
    assert f"another policy: item prices 1, {needed};" in results(project.folder)["unsuited"]["message"]
    engine = project.engine()
    assert {name: in_order(engine.run(f"select * from {name}")) for name in right} == right
