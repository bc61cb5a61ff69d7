"""The dbt package and its example, run by dbt itself on DuckDB and on PostgreSQL."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import geofair_db
from geofair_db import GeofairError
from geofair_db.engines.dbt import macros as generator
from geofair_db.warehouse import formulas
from tests.engines import worlds
from tests.engines.pages import ROOT, run_page, shell
from tests.engines.policies import LAW, POLICIES, Case
from tests.engines.projects import results, statuses
from tests.engines.worlds import LIKE_A_STEP, ODD, in_order, lists_of, prices_of

pytestmark = pytest.mark.xdist_group("postgres")
BLOC = pl.DataFrame({"scheme": "bloc", "country": ["FR", "DE"], "group_name": ODD[1]})
VARIABLES = {name: name for name in ("countries", "segments", "country_groups", "targets")}
VARIABLES |= {"groups": "labels", "schemes": {"genre": "whole"}}


def with_policy(tables):
    return tables | {
        "country_groups": pl.concat([BLOC, BLOC.select(pl.all().str.to_uppercase() + " ")[1:], BLOC]),
        "targets": LAW.with_columns(
            pl.col("scheme", "group_name").str.to_uppercase(),
            basis=pl.Series(["law", "Law ", "law", "law"]),
            segment=pl.lit(""),
        ),
    }


def assert_view(engine, db, view, run=None):
    found = engine.run(f"select * from geofair_{view}").drop("run", "mean_rating", strict=False)
    stored = db.frame(f"from {view}" + f" where run = '{run}'" * bool(run)).select(found.columns)
    stored = stored.with_columns(pl.col("^item_id$").cast(pl.String))
    keys = stored.select(pl.col(pl.String, pl.Date)).columns
    assert stored.height
    assert_frame_equal(found.sort(keys), stored.sort(keys), rel_tol=0, abs_tol=1e-9, check_dtypes=False)


def verdicts(db, run, tests):
    """Return what the command says to the arguments of each test."""

    def verdict(arguments):
        try:
            found = db.gate(run, **{"basis": "items"} | arguments)
        except GeofairError:
            return "fail"
        return "fail" if not found else "pass" if found.complete else "warn"

    return {name: verdict({n: v for n, v in each.items() if n != "log"}) for name, each in tests.items()}


def test_the_package_is_what_its_sources_give(monkeypatch):
    first = (ROOT / generator.GENERATED_FILE).read_text().partition("\n")[0]
    assert first == generator.heading(), "Run: python -m geofair_db.engines.dbt"
    # A change to a view shows, however far down it is read.
    files = formulas.statements

    def changed(*folders):
        return {
            name: text + "-- new" * (name == "served_impressions") for name, text in files(*folders).items()
        }

    monkeypatch.setattr(formulas, "statements", changed)
    assert first != generator.heading()


def test_the_example_serves_only_lists_that_pass_and_explains_those_that_fail(dbt, tmp_path):
    (fair, plain, *_), _ = run_page("dbt.md", tmp_path)
    assert "PASS continents_get_their_share" in fair and "WARNING" not in fair
    assert "exit code 1" in plain
    ended = statuses(example := tmp_path / "dbt/example")
    assert [ended[name] for name in ("continents_get_their_share", "served_lists", "geofair_disparity")] == [
        "fail",
        "skipped",
        "success",
    ]
    shell("dbt build --empty", example)


@pytest.mark.parametrize("name", POLICIES)
def test_the_models_and_the_test_say_what_the_views_and_the_gate_say(copy_of, project, name):
    db, tables = copy_of((case := POLICIES[name]).fitted)
    tables = with_policy(tables)
    db.load_ratings(tables["ratings"])
    for run in ("fair", "plain"):
        tables[run] = db.frame("select user_id, item_id, rank from top_k where run = ?", [run])
    policy = {name: case.asked[name] for name in ("basis", "scheme") if name in case.asked}
    policy |= {"per_segment": bool(case.asked.get("per_segment")), "max_unlabelled": 0.3}
    gap = db.gate("fair", tolerance=0, **policy).largest_gap
    tests = {
        "fair": {
            "met": policy | {"tolerance": round(gap + 4e-13, 13)},
            "unlabelled": policy | {"tolerance": 1, "max_unlabelled": 0.01},
            "too_few": policy | {"tolerance": 1, "min_users": 121},
        },
        "plain": {"unrepaired": policy | {"tolerance": 0.01}},
    }
    variables = {"lists": "fair", "ratings": "ratings", "k": case.loading.get("k", 10)}
    variables |= {
        "rank_weights": case.loading.get("rank_weights", "log"),
        "traffic": "traffic" if case.traffic else None,
    }
    project.set_up(tables, VARIABLES | variables, tests=tests)
    assert "WARNING" not in project.dbt("build")
    said = verdicts(db, "fair", tests["fair"]) | verdicts(db, "plain", tests["plain"])
    assert statuses(project.folder, "test") == said == dict.fromkeys(said, "fail") | {"met": "pass"}
    engine = project.engine()
    for view in ("disparity", "disparity_by_segment"):
        assert_view(engine, db, view, "fair")
    for view in ("representation", "item_groups"):
        assert_view(engine, db, view)


def impressions(size=3000):
    random, start = np.random.default_rng(0), datetime(2026, 3, 1, tzinfo=UTC)
    return pl.DataFrame(
        {
            "timestamp": [start + timedelta(hours=hours) for hours in 72 * random.random(size)],
            "user_id": random.integers(120, size=size),
            "item_id": random.integers(150, size=size),
            "rank": random.choice([1, 2, 3, 7, 12], size),
            "surface": random.choice(["home", "home.", "search", None], size).tolist(),
            "segment": random.choice([ODD[0], ODD[0].upper(), "abroad", None], size).tolist(),
            "clicked": random.integers(2, size=size),
        }
    )


def test_a_log_first_countries_a_catalogue_and_what_cannot_be_checked(db, project):
    tables = worlds.tables()
    tables |= {"log": impressions(), "lists": worlds.with_ranks(tables.pop("candidates"), scores=False)}
    tables["catalogue"] = tables["catalogue"].with_columns(segment=pl.lit(None, pl.String))
    tables["country_groups"], tables["from_zero"] = BLOC, tables["log"].with_columns(pl.col("rank") - 1)
    # The counts are uneven, and the last row would add a day if its count of 0 were not left out.
    sums = (
        tables["log"]
        .group_by(pl.col("timestamp").dt.truncate("1d"), "item_id", "rank", "surface")
        .agg(
            user_id=pl.lit(None, pl.Int64),
            segment=pl.lit(None, pl.String),
            impressions=pl.len().cast(pl.Int64) * pl.first("item_id") + 1,
            clicked=pl.sum("clicked") * 2,
        )
    )
    no_day = sums.head(1).with_columns(pl.col("timestamp").dt.offset_by("40d"), impressions=0)
    tables["sums"] = pl.concat([sums, no_day], how="vertical_relaxed")
    tables["sized"] = tables["log"].with_columns(impressions=pl.col("item_id") ** 2)
    targets = pl.DataFrame({"scheme": "bloc", "group_name": ODD[1], "min_share": 0.1, "max_share": 1.0})
    bases = {"law": targets.with_columns(segment=pl.lit(ODD[0])), "wide": targets.with_columns(segment=None)}
    db.load_countries(tables["countries"], coproductions="first")
    db.load_groups(BLOC.drop("scheme"), scheme="bloc")
    db.load_segments(tables["segments"])
    db.load_catalogue(tables["catalogue"])
    for basis, rows in bases.items():
        db.load_targets(rows, basis=basis)
    db.load_log(tables["log"], run="served")
    db.load_candidates(tables["lists"], run="lists", k=7)
    tables["targets"] = pl.concat(
        [rows.with_columns(basis=pl.lit(basis)) for basis, rows in bases.items()], how="vertical_relaxed"
    )
    period = {"since": "2026-03-02", "until": "2026-03-03", "surface": "home", "max_unlabelled": 0.3}
    gap = db.gate("served", tolerance=0, scheme="continent", **period).largest_gap
    period |= {"log": True, "scheme": "continent"}
    loose = {"tolerance": 1, "max_unlabelled": 0.3}
    db.load_log(tables["sums"], run="sums", count="impressions")
    counted_gap = db.gate("sums", tolerance=0, scheme="continent", max_unlabelled=0.5).largest_gap
    counted = {"log": True, "scheme": "continent", "max_unlabelled": 0.5, "count": "impressions"}
    tests = {
        "log": {
            "just_inside": period | {"tolerance": gap + 1e-9},
            "just_outside": period | {"tolerance": gap - 1e-9},
            "own_segments": loose | {"log": True, "basis": "law", "per_segment": True},
        },
        "lists": {
            "no_such_scheme": loose | {"scheme": ["country", "it's"]},
            "not_pooled": loose | {"basis": "law", "per_segment": False},
        },
        "from_zero": {"counts_from_zero": loose | {"log": True}},
        "sums": {
            "counted_inside": counted | {"tolerance": counted_gap + 1e-9},
            "counted_outside": counted | {"tolerance": counted_gap - 1e-9},
            "count_not_named": loose | {"log": True},
        },
        "sized": {"not_a_count": period | {"tolerance": gap + 1e-9, "count": "none"}},
    }
    no_variables = ("genres", "ratings", "from_zero", "sums", "sized")
    variables = {name: name for name in tables if name not in no_variables}
    project.set_up(tables, variables | {"k": 7, "coproductions": "first", "run": LIKE_A_STEP}, tests=tests)
    project.dbt("build --empty")
    assert set(statuses(project.folder).values()) == {"success", "pass"}
    project.dbt("build")
    said = verdicts(db, "served", tests["log"]) | verdicts(db, "lists", tests["lists"])
    assert [name for name in said if said[name] == "pass"] == ["just_inside", "own_segments"]
    said |= {"counted_inside": "pass", "counted_outside": "fail", "count_not_named": "error"}
    said |= {"not_a_count": "pass"}
    assert statuses(project.folder, "test") == said | {"counts_from_zero": "error"}
    assert "Name it as the count" in results(project.folder)["count_not_named"]["message"]
    assert "or a rank from 1 to 1000" in results(project.folder)["counts_from_zero"]["message"]
    engine = project.engine()
    assert_view(engine, db, "disparity_by_day", "served")
    assert_view(engine, db, "disparity_by_segment", "lists")
    assert engine.run("select distinct run from geofair_disparity").item() == LIKE_A_STEP


def test_the_macro_gives_the_lists_of_rerank_from_a_table_of_prices(project, tmp_path):
    """All cases have the same labels if their ids are integers, and so fit into one project."""
    cases = [replace(case, world=case.world | {"text_ids": False}) for case in POLICIES.values()]
    cases = [replace(case, world=case.world | {"scores": "whole"}) for case in cases]
    cases.append(Case({"basis": "law", "passes": "visibility"}, {"scores": "whole"}, (ranks_alone,)))
    tables, models, right = {}, {}, {}
    for number, case in enumerate(cases):
        with geofair_db.connect(":memory:") as db:
            tables |= case.fitted(db)
            tables[f"candidates{number}"] = tables.pop("candidates")
            tables[f"prices{number}"], right[f"lists{number}"] = (
                prices_of(db, "fair", tmp_path),
                lists_of(db, "fair"),
            )
            prices = db.prices("fair")
        options = {name: case.asked[name] for name in ("loss", "passes", "per_segment") if name in case.asked}
        options |= {"ties_by": prices.ties_by, "scored_by": prices.scored_by, "far_apart": number % 2 == 0}
        call = f"geofair.rerank(ref('candidates{number}'), ref('prices{number}'), **{options})"
        models[f"lists{number}"] = f"{{{{ {call} }}}}"
    models["unsuited"] = "{{ geofair.rerank(ref('candidates1'), ref('prices1')) }}"
    tables["other_ids"] = tables["candidates1"].with_columns(pl.col("item_id") + 1000)
    models["unmatched"] = "{{ geofair.rerank(ref('other_ids'), ref('prices1'), loss='relative') }}"
    odds = next(number for number, case in enumerate(cases) if case.asked.get("loss") == "log-odds")
    tables["doubled"] = tables[f"candidates{odds}"].with_columns(pl.col("score") * 2)
    models["above_one"] = f"{{{{ geofair.rerank(ref('doubled'), ref('prices{odds}'), loss='log-odds') }}}}"
    project.set_up(with_policy(tables), VARIABLES, models=models)
    project.dbt("run --empty")
    assert set(statuses(project.folder).values()) == {"success"}
    project.dbt("run")
    assert (
        "geofair: the table of prices needs loss=relative" in results(project.folder)["unsuited"]["message"]
    )
    assert "geofair: no item of the candidates" in results(project.folder)["unmatched"]["message"]
    assert "is not between 0 and 1" in results(project.folder)["above_one"]["message"]
    engine = project.engine()
    assert {name: in_order(engine.run(f"select * from {name}")) for name in right} == right


def test_what_the_commands_would_refuse_stops_the_models(copy_of, project):
    """dbt compiles the model once, and it then meets one faulty row after another."""
    db, tables = copy_of(POLICIES["relative loss, with masks"].fitted)
    tables = with_policy(tables) | {
        "lists": db.frame("select user_id, item_id, rank from top_k where run = 'fair'")
    }
    tables = {
        name: tables[name]
        for name in ("lists", "countries", "segments", "labels", "country_groups", "targets")
    }
    project.set_up(tables, VARIABLES | {"lists": "lists"})
    compiled = []
    switches = ("allow_unlabelled", "allow_empty_segments", "keep_labels_whole")
    for allowed in (False, True):
        variables = json.dumps({f"geofair_{name}": allowed for name in switches})
        project.dbt(f"run --select +geofair_disparity --vars '{variables}'")
        assert set(statuses(project.folder).values()) == {"success"}
        compiled.append(results(project.folder)["geofair_disparity"]["compiled_code"])
    strict, lenient = compiled
    engine = project.engine()
    engine.execute(*["set jit = off"] * (engine.dialect == "postgres"))
    target = "into raw_targets (scheme, basis, group_name, min_share, segment) values"
    bloc = "into raw_country_groups (scheme, country, group_name) values"
    label = "into raw_labels (scheme, item_id, group_name) values"
    for table, change, message, allowable in [
        ("lists", "update raw_lists set item_id = -rank where rank > 4", "% of the slots have a label", True),
        (
            "targets",
            f"insert {target} ('country', 'law', 'FR', 0.1, 'typo')",
            "no user has the segment typo",
            True,
        ),
        ("labels", f"insert {label} ('studio', 1, 'Ghibli, Pixar')", "Ghibli, Pixar may be a list", True),
        (
            "labels",
            "delete from raw_labels where lower(scheme) like '%genre%'",
            "no row for scheme genre|names no scheme",
            False,
        ),
        ("segments", "update raw_segments set user_id = user_id + 1000", "lists none of the users", False),
        ("labels", f"insert {label} ('bloc', 1, 'x')", "two schemes named bloc", False),
        ("labels", f"insert {label} (null, 1, 'x')", "has no scheme", False),
        ("country_groups", f"insert {bloc} ('bloc', 'France', 'x')", "FRANCE is not an ISO", False),
        ("country_groups", f"insert {bloc} ('Bloc', 'fr', 'x')", "FR is in several groups", False),
        (
            "country_groups",
            f"insert {bloc} ('bloc', 'JP', '')",
            "lacks a scheme, a country or a group",
            False,
        ),
        ("targets", f"insert {target} ('blok', 'law', 'x', 0.1, null)", "names no scheme", False),
        ("targets", f"insert {target} ('country', 'law', 'France', 0.1, null)", "names no group", False),
        ("targets", f"insert {target} ('country', 'Items', 'FR', 0.1, null)", "a name of its own", False),
        ("targets", f"insert {target} ('country', 'law', 'FR', 30, null)", "from 0 to 1", False),
        ("targets", "insert into raw_targets select * from raw_targets", "is given twice", False),
    ]:
        engine.execute(f"create table kept as select * from raw_{table}", change)
        with pytest.raises(Exception, match=f"geofair: .*({message})"):
            engine.run(strict if allowable else lenient)
        assert not allowable or engine.run(lenient).height
        engine.execute(
            f"delete from raw_{table}", f"insert into raw_{table} select * from kept", "drop table kept"
        )


def ranks_alone(rows):
    return worlds.with_ranks(rows, scores=False)
