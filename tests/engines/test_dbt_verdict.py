"""The dbt test gives the gate's verdict when a scheme, a segment or some days are missing."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from tests import verdicts
from tests.engines.projects import results, statuses

pytestmark = pytest.mark.xdist_group("postgres")
IN_DBT = {"passed": "pass", "in part": "warn", "so far": "warn", "failed": "fail", "unchecked": "fail"}
# Between them, these seeds have each kind of policy, and logs with and without segments of their own.
SEEDS = {"duckdb": (0, 1, 2), "postgres": (3, 4)}


def more_cases(whole):
    """Checks that are narrowed in other ways, and periods that are open at one end or have not ended."""
    today = datetime.now(UTC).date()
    until_yesterday = today - verdicts.FIRST_DAY - timedelta(verdicts.DAYS)
    recent = whole.with_columns(pl.col("timestamp") + until_yesterday)
    return {
        "one_measure": verdicts.Case(whole, "in part", "exposure", {"only": "exposure"}),
        "one_market": verdicts.Case(whole, "in part", "south", {"segment": "north"}),
        "no_bounds": verdicts.Case(whole, "passed", asked={"since": None, "until": None}),
        "running": verdicts.Case(recent, "so far", asked={"since": None, "until": str(today + timedelta(9))}),
    }


def test_the_test_and_the_gate_agree_on_what_is_missing(db, project):
    engine_name = "postgres" if project.on_postgres else "duckdb"
    verdicts.stock(db)
    tables, tests, right, targets = {}, {}, {}, []
    for seed in SEEDS[engine_name]:
        rules, options, cases = verdicts.world(seed)
        if seed == SEEDS[engine_name][0]:
            cases |= more_cases(cases["whole"].log)
        db.load_targets(rules, basis=options["basis"])
        targets.append(rules.with_columns(basis=pl.lit(options["basis"])))
        for kind, case in cases.items():
            name = f"{kind}_{seed}"
            asked = {option: value for option, value in (options | case.asked).items() if value is not None}
            db.load_log(case.log, run=name)
            assert verdicts.gate_says(db, name, asked)[0] == case.outcome
            nothing = pl.lit(None, pl.String)
            tables[f"log_{name}"] = case.log.with_columns(surface=nothing, clicked=nothing)
            tests[f"log_{name}"] = {name: asked | {"log": True}}
            right[name] = case

    labels = {
        "countries": verdicts.ITEMS.select("item_id", "country"),
        "labels": verdicts.labels(),
        "segments": verdicts.USERS,
        "targets": pl.concat(targets),
    }
    variables = {"countries": "countries", "groups": "labels", "segments": "segments", "targets": "targets"}
    project.set_up(tables | labels, variables, tests=tests)
    project.dbt("build --store-failures")
    assert statuses(project.folder, "test") == {name: IN_DBT[case.outcome] for name, case in right.items()}
    ended, engine = results(project.folder), project.engine()
    for name, case in right.items():
        findings = engine.run(f"select * from {ended[name]['relation_name']}")
        assert case.names in str(findings.rows())
