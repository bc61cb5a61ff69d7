import math
import shutil
from collections import defaultdict

import duckdb
import polars as pl
import pytest

import geofair_db
from geofair_db import Database
from geofair_db.study.command import main
from geofair_db.study.publishing import FILES
from tests.formats.test_migration import kept
from tests.recommenders import planted
from tests.study import published

RESULTS = {"study.duckdb", "report.html", *FILES}


def study(folder, *options):
    files = ["--ratings", folder / "ratings.csv", "--countries", folder / "countries.csv"]
    return main(list(map(str, [*files, "--out", folder / "out", "--models", "mostpop", "bpr", *options])))


def run_ids(folder):
    with geofair_db.connect(folder / "out/own/study.duckdb") as db:
        return dict(db._store.rows("select run, run_id from geofair_runs"))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    planted.ratings().write_csv(folder / "ratings.csv")
    planted.countries(90).write_csv(folder / "countries.csv")
    assert study(folder) == 0
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_figures_are_those_of_a_plain_loop_over_the_lists(finished):
    rest = {
        item: {"US": 0, "FR|US": 0.5}.get(country, 1) for item, country in planted.countries().iter_rows()
    }
    rows = pl.read_csv(finished / "out/own/results.csv").filter(scheme="majority", group_name="rest")
    assert len(rows.unique(["model", "basis", "stage"])) == len(rows) == 2 * 2 * 3
    with geofair_db.connect(finished / "out/own/study.duckdb") as db:
        train = [item for (item,) in db._store.rows("select item_id from ratings where part = 'train'")]
        test = defaultdict(set)
        for user, item in db._store.rows("select user_id, item_id from ratings where part = 'test'"):
            test[user].add(item)
        slots = {
            run: db._store.rows("select user_id, item_id, rank from top_k where run = ?", [run])
            for run in rows["run"]
        }
    share = {"items": sum(rest.values()) / 80, "ratings": sum(map(rest.get, train)) / len(train)}
    weight = {rank: 1 / math.log2(rank + 1) for rank in range(1, 11)}
    ideal = {user: sum(list(weight.values())[: len(items)]) for user, items in test.items()}
    ndcg = {
        run: sum(weight[rank] / ideal[user] for user, item, rank in shown if item in test.get(user, ()))
        / len(test)
        for run, shown in slots.items()
    }
    for row in rows.iter_rows(named=True):
        shown = slots[row["run"]]
        visibility = sum(rest[item] for _, item, _ in shown) / len(shown)
        exposure = sum(rest[item] * weight[rank] for _, item, rank in shown) / (300 * sum(weight.values()))
        assert row["disparate_visibility"] == pytest.approx(visibility - share[row["basis"]], abs=1e-9)
        assert row["disparate_exposure"] == pytest.approx(exposure - share[row["basis"]], abs=1e-9)
        assert row["ndcg"] == pytest.approx(ndcg[row["run"]])
        if row["stage"] == "plain":
            assert row["ndcg_change"] is None
        else:
            assert row["ndcg_change"] == pytest.approx(ndcg[row["run"]] - ndcg[row["model"]])
            assert row["ndcg_change_low"] <= row["ndcg_change"] <= row["ndcg_change_high"]
            assert abs(row["disparate_visibility"]) < 1 / 3000
        if row["stage"] == "both passes":
            assert abs(row["disparate_exposure"]) < 1 / (300 * sum(weight.values()))


@pytest.mark.parametrize("verb", ["recommend", "rerank"])
def test_interrupted_study_resumes_to_the_same_tables(finished, copy, monkeypatch, verb):
    original = getattr(Database, verb)

    def interrupted(db, model, **options):
        with db._store.writing():
            result = original(db, model, **options)
            if model == "bpr":
                raise KeyboardInterrupt
        return result

    with monkeypatch.context() as patch:
        patch.setattr(Database, verb, interrupted)
        assert study(copy, "--restart") == 130
    assert {path.name for path in (copy / "out/own").iterdir()} == {"study.duckdb"}
    done = run_ids(copy)
    assert "mostpop" in done
    assert study(copy) == 0
    assert run_ids(copy).items() > done.items()
    for name in ("tables.md", "tables.tex", "results.csv"):
        assert (copy / "out/own" / name).read_text() == (finished / "out/own" / name).read_text()


def test_reranks_can_be_redone_without_training(copy):
    before = run_ids(copy)
    assert study(copy, "--redo-reranks", "--models", "bpr") == 0
    after = run_ids(copy)
    assert after.keys() == before.keys()
    assert {run for run in after if after[run] == before[run]} == {"mostpop", "bpr"}


@pytest.mark.parametrize(
    ("options", "command", "message"),
    [
        (["--seed", 1], [], "--seed (was 0, now 1)"),
        (["--implicit-value", 1], [], "options for the ratings"),
        (["--ratings", "fewer.csv"], [], "the ratings file"),
        ([], ["split", "--seed", 1, "--replace"], "the split in the database"),
        ([], ["load-countries", "countries.csv", "--coproductions", "first", "--replace"], "the labels"),
        ([], ["recommend", "bpr", "--factors", 2, "--replace"], "the parameters of bpr"),
        (["--restart", "--ratings", "countries.csv"], [], "column"),
        (["--restart", "--depth", 3], [], "cannot fill"),
        (["--ratings", "missing.csv"], [], "no file"),
        (["--restart", "--countries", "odd.csv"], [], "--countries-item"),
        (["--restart", "--countries-encoding", "none"], [], "In --countries:"),
        (["--lists", "theirs=countries.csv"], [], "--lists-user"),
        (["--lists", "bpr=ratings.csv"], [], "needs the name"),
        (["--lists", "theirs=ratings.csv", "--seeds", 0, 1], [], "Put {seed}"),
        (["--seed", 1, "--seeds", 2], [], "not both"),
        (["--seeds", 0, -1], [], "whole number"),
        (["--scheme", "eu"], [], "--groups"),
    ],
)
def test_changed_or_bad_input_is_refused_and_the_study_kept(
    copy, geofair, capsys, monkeypatch, options, command, message
):
    monkeypatch.chdir(copy)
    planted.ratings().tail(-1).write_csv("fewer.csv")
    planted.countries().select(x="item_id", y="item_id", country="country").write_csv("odd.csv")
    if command:
        assert geofair(command[0], "out/own/study.duckdb", *command[1:])[0] == 0
    before = run_ids(copy)
    assert study(copy, *options) == 2
    assert message in capsys.readouterr().err
    assert run_ids(copy) == before
    assert {path.name for path in (copy / "out/own").iterdir()} == RESULTS


def test_a_study_of_release_0_1_is_refused_for_its_version_and_for_nothing_else(copy, capsys):
    (path := copy / "out/own/study.duckdb").write_bytes(kept("duckdb"))
    with duckdb.connect(path) as con:
        con.execute(
            """create table study_inputs as from (values ('the version of geofair_db', '"0.1.0"'),
            ('the options for the countries', '{"country": null, "item": null}')) as facts(name, value)"""
        )
    before = path.read_bytes()
    assert study(copy) == 2
    said = capsys.readouterr().err
    assert 'was begun by geofair_db "0.1.0"' in said and "--restart" in said and "Changed" not in said
    assert path.read_bytes() == before
    assert study(copy, "--restart", "--split-only") == 0
    assert run_ids(copy) == {}


def test_database_that_the_study_did_not_make_is_never_replaced(copy, capsys):
    (copy / "out/own/study.duckdb").unlink()
    with geofair_db.connect(copy / "out/own/study.duckdb") as db:
        db.load_ratings(planted.ratings())
    assert study(copy, "--restart") == 2
    assert "not made by the study" in capsys.readouterr().err


def test_films_run_alone_until_there_is_a_copy_of_the_books(tmp_path, capsys):
    published.write_films(tmp_path)
    options = ["--data", str(tmp_path), "--out", str(tmp_path / "out"), "--quiet", "--models", "biasedmf"]
    options += ["--scheme", "majority"]
    assert main(options) == 0
    out, err = capsys.readouterr()
    assert "the films run alone" in out
    assert err == ""
    published.write_books(tmp_path)
    assert main(options) == 0
    for name in ("movielens-1m", "book-crossing"):
        assert {path.name for path in (tmp_path / "out" / name).iterdir()} == RESULTS
    assert "stand-in" in (tmp_path / "out/book-crossing/tables.md").read_text()
