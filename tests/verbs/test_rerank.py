"""The options and refusals of rerank, measure and frontier, and prices that are used again."""

import json
from math import log

import polars as pl
import pytest

import geofair_db
from geofair_db import InputError, Prices
from tests import oracles
from tests.cases import Case, generate, lists_of
from tests.refusals import says
from tests.solver.test_policies import load_targets, with_segments


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    """Takes the place of the shop behind `path`."""
    with geofair_db.connect(path := tmp_path_factory.mktemp("films") / "films.duckdb") as db:
        generate(1, countries=3).load(db)
    return path


def test_the_command_prints_before_and_after_and_measure_agrees(geofair, path):
    code, out, _ = geofair("rerank", path, "plain", "--into", "fair", "--certify")
    assert code == 0
    rows = json.loads(geofair("measure", path, "--scheme", "majority", "--format", "json")[1])
    before, after = (
        next(r for r in rows if (r["run"], r["group_name"]) == (run, "US")) for run in ("plain", "fair")
    )
    figures = [
        after["representation"],
        before["visibility"],
        after["visibility"],
        before["exposure"],
        after["exposure"],
    ]
    assert ["US", *(f"{figure:.4f}" for figure in figures)] in [
        line.split()[:-1] for line in out.splitlines()
    ]
    assert "lists changed" in out and "Co-productions: split" in out and "Certificate" in out


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["rerank", "nope", "--into", "x"], 'no run "nope"'),
        (["measure", "nope"], 'no run "nope"'),
        (["rerank", "plain"], "--into"),
        (["rerank", "plain", "--into", "plain", "--replace"], "would be lost"),
        (["rerank", "plain", "--into", "x", "--scheme", "planet"], 'no scheme "planet"'),
        (["rerank", "plain", "--into", "x", "--basis", "ratings"], "load-ratings"),
        (["measure", "--basis", "law"], 'no basis "law"'),
        (["measure", "--per-segment"], "load-segments"),
        (["rerank", "plain", "--into", "x", "--k", "100000"], "1,000"),
        (["rerank", "plain", "--into", "x", "--tolerance", "nan"], "--tolerance"),
        (["rerank", "plain", "--into", "x", "--max-changes", "-1"], "--max-changes"),
        (["rerank", "plain", "--into", "x", "--prices-from", "plain"], "has no prices"),
        (["frontier", "plain", "--steps", "0"], "--steps"),
    ],
)
def test_bad_requests_name_their_cause_and_leave_the_file(geofair, path, arguments, cause):
    before = path.read_bytes()
    code, _, err = geofair(arguments[0], path, *arguments[1:])
    assert (code, cause in err) == (2, True), err
    assert path.read_bytes() == before


def test_a_dry_run_gives_the_same_outcome_and_writes_nothing(path):
    before = path.read_bytes()
    with geofair_db.connect(path) as db:
        dry = db.rerank("plain", scheme="country", dry_run=True)
    assert path.read_bytes() == before
    with geofair_db.connect(path) as db:
        assert db.rerank("plain", into="fair", scheme="country").outcomes.equals(dry.outcomes)
        with pytest.raises(InputError, match="replace=True"):
            db.rerank("plain", into="fair")


def test_few_labels_are_refused_unless_asked_for(db):
    case = generate(1, unknown=0.7)
    db.load_countries(
        pl.DataFrame(
            {"item_id": list(case.countries), "country": ["|".join(c) for c in case.countries.values()]}
        )
    )
    db.load_candidates(case.candidates, run="plain")
    for verb in (db.measure, db.frontier, lambda run, **options: db.rerank(run, dry_run=True, **options)):
        with pytest.raises(InputError, match="allow_unlabelled=True"):
            verb("plain")
        verb("plain", allow_unlabelled=True)


@pytest.mark.parametrize("k", [3, 25, 100])
def test_another_k_gives_the_lists_of_a_run_loaded_with_it(db, k):
    case = generate(2, 100, depth=200, bias=1.5)
    case.load(db).load_candidates(case.candidates, run="other", k=k)
    db.rerank("plain", into="one", k=k)
    db.rerank("other", into="two")
    assert lists_of(db, "one") == lists_of(db, "two")
    assert db.measure("one")["k"][0] == k


def test_ranks_alone_are_reranked_on_their_logarithm_and_rising_scores_need_an_order(db):
    case = generate(3, 400, depth=120, bias=1.5)
    ranked = case.candidates.with_columns(
        rank=pl.col("score").rank("ordinal", descending=True).over("user_id")
    )
    case.load(db)
    sources = {
        "ranks": ranked.drop("score"),
        "equal": ranked.with_columns(score=1.0),
        "logs": ranked.with_columns(score=pl.Series([-log(rank) for rank in ranked["rank"]])),
        "distances": ranked.with_columns(-pl.col("score")),
        "backwards": ranked.with_columns(rank=200 - pl.col("rank")),
    }
    for name, source in sources.items():
        db.load_candidates(source, run=name, order="rank")
    with pytest.raises(InputError, match='order="rank"'):
        db.rerank("distances", into="x")

    def lists(run, **options):
        db.rerank(run, into="x", replace=True, **options)
        return lists_of(db, "x")

    assert lists("ranks") == lists("equal") == lists("logs") == lists("distances", order="rank")
    kept = db.con.sql("select user_id, item_id, model_score from top_k where run = 'x'").fetchall()
    assert set(kept) <= set(sources["distances"].select("user_id", "item_id", "score").rows())
    assert lists("backwards", order="score") == lists("plain") != lists("ranks")


@pytest.mark.parametrize("countries, own", [(2, False), (6, False), (4, True)])
def test_the_frontier_runs_from_the_plain_lists_to_the_full_repair(db, countries, own):
    generate(4, 1000, countries=countries, coproduced=0.2).load(db)
    if own:
        load_targets(db, {"GB": (0.35, 1)})
    options = {"scheme": "country", "basis": "policy" if own else "items"}
    steps = db.frontier("plain", **options)
    gaps = steps.select(pl.max_horizontal("visibility_gap", "exposure_gap")).to_series()
    assert steps.height == 11 and gaps.diff().max() < 0 < steps["score_loss"].diff().min()
    assert steps["exposure_gap"][0] == pytest.approx(
        db.measure("plain", **options)["disparate_exposure"].abs().max()
    )
    assert gaps[-1] <= 0.0002
    for step in (0, 5, 10):
        alone = db.rerank("plain", dry_run=True, tolerance=steps["tolerance"][step], **options)
        assert steps["score_loss"][step] == pytest.approx(alone.score_loss, rel=0.06 if step == 5 else 1e-12)


OPTIONS = [
    {},
    {"passes": "visibility"},
    {"protect_top": 2, "max_changes": 2, "tolerance": 0.01},
    {"per_segment": True, "k": 4},
]


@pytest.mark.parametrize("scores, text_ids", [("normal", False), ("stars", True), ("shared", False)])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_stored_prices_give_the_batchs_lists_again_and_one_user_at_a_time(db, options, scores, text_ids):
    case = generate(
        5,
        300,
        depth=120,
        countries=4,
        coproduced=0.2,
        unknown=0.05,
        scores=scores,
        text_ids=text_ids,
        short=0.1,
    )
    part = with_segments(db, case, ["north", "unassigned"])
    db.rerank("plain", into="fair", scheme="country", **options)
    db.rerank("plain", into="again", prices_from="fair")
    lists = lists_of(db, "fair")
    assert lists_of(db, "again") == lists != lists_of(db, "plain")
    prices, north = Prices.from_json(db.prices("fair").to_json()), part(lists, "north")
    for (user,), own in case.candidates.group_by("user_id"):
        segment = "north" if user in north else "unassigned"
        assert (
            prices.rerank(user, own["item_id"].to_list(), own["score"].to_list(), segment=segment)
            == lists[user]
        )


def test_yesterdays_prices_land_near_the_target_on_other_users(db):
    case = generate(6, 16000, 200, 40, countries=4)
    yesterday, today = (case.candidates.filter(pl.col("user_id") % 4 == rest) for rest in (1, 3))
    Case(case.countries, yesterday).load(db).rerank("plain", into="fair", scheme="country")
    db.load_candidates(today, run="today")
    result = db.rerank("today", into="priced", prices_from="fair")
    reached = oracles.shares(lists_of(db, "priced"), case.weights(), True)
    assert reached == pytest.approx(oracles.representation(list(case.countries), case.weights()), abs=0.01)
    assert dict(result.outcomes.select("group_name", "exposure").rows()[:-1]) == pytest.approx(reached)
    with pytest.raises(InputError, match="scheme="):
        db.rerank("today", into="x", prices_from="fair", scheme="majority")


@pytest.mark.parametrize("basis", ["items", "policy"])
def test_prices_that_are_worse_than_no_repair_are_refused(db, basis):
    case = generate(7, 500)
    load_targets(case.load(db), {"GB": (0.3, 1)})
    db.rerank("plain", into="fair", basis=basis)
    db.load_candidates(case.candidates.with_columns(pl.col("score") / 100), run="shrunk")
    with pytest.raises(InputError, match="worse than"):
        db.rerank("shrunk", into="priced", prices_from="fair")
    assert lists_of(db, "priced") == {}


def test_one_users_bad_candidates_are_refused(db):
    generate(1).load(db).rerank("plain", into="fair")
    prices = db.prices("fair")
    assert prices.rerank(1, [], []) == []
    for items, scores, cause in (
        ([7, 7], [1, 2], "twice"),
        ([7, 10], [1, float("nan")], "finite"),
        ([7], None, "scores"),
    ):
        with pytest.raises(InputError, check=says(cause)):
            prices.rerank(1, items, scores)


def test_names_stay_text_in_the_terminal_and_in_csv(geofair, path):
    name = "=cmd()\x1b[2J'; drop table ratings; --"
    assert "\x1b" not in geofair("rerank", path, "plain", "--into", name)[1]
    assert "\x1b" not in geofair("measure", path, name)[1]
    assert geofair("measure", path, name, "--format", "csv")[1].splitlines()[1].startswith("'=cmd()\ufffd")
    assert json.loads(geofair("measure", path, name, "--format", "json")[1])[0]["run"] == name
