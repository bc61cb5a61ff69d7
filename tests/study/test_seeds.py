"""The study over seeds, on a scheme of the user's own, with another tool's lists."""

import re
import shutil
import subprocess
from statistics import mean, stdev
from xml.etree import ElementTree

import polars as pl
import pytest

import geofair_db
from geofair_db.study.command import main
from tests.recommenders import planted

TOOL = "_their $tool$ & co"


def study(folder, *options):
    files = [f"--{name}={folder / name}.csv" for name in ("ratings", "countries", "groups")]
    design = ["--seeds", "3", "4", "--scheme", "club", "--countries-item", "x", "--depth", "30", "--k", "5"]
    return main([*files, *design, "--out", str(folder / "out"), "--models", "mostpop", *options])


def write_lists(folder, seed, trained_on):
    """Rank the items that a user has not seen by their taste."""
    train = pl.read_csv(folder / f"out/own/seeds/{trained_on}/train.csv")
    pairs = train.select("user_id").unique().join(train.select("item_id").unique(), how="cross")
    unseen = pairs.join(train, on=["user_id", "item_id"], how="anti")
    noise = pl.struct("user_id", "item_id").hash().cast(pl.Float64) / 2.0**64
    score = ((pl.col("user_id") - pl.col("item_id")) % 4 == 0) + noise
    unseen.with_columns(liking=score).write_csv(folder / f"theirs{seed}.csv")


def with_lists(folder, *options):
    return study(
        folder, "--lists", f"{TOOL}={folder}/theirs{{seed}}.csv", "--lists-score", "liking", *options
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    planted.ratings(users=120).write_csv(folder / "ratings.csv")
    planted.countries().select(x="item_id", y="item_id", country="country").write_csv(
        folder / "countries.csv"
    )
    (folder / "groups.csv").write_text("group_name,country\nA|B 100%,FR\nA|B 100%,GB\n")
    assert study(folder, "--split-only") == 0
    for seed in (3, 4):
        write_lists(folder, seed, seed)
    assert with_lists(folder) == 0
    return folder


def test_means_and_spreads_are_those_of_each_seeds_own_database(finished):
    out = finished / "out/own/seeds"
    summary = pl.read_csv(out / "summary.csv").filter(basis="ratings", group_name="rest")
    tables = (out / "tables.md").read_text(), (out / "tables.tex").read_text()
    for model, stage, run in [
        ("mostpop", "plain", "mostpop"),
        (TOOL, "pass 1", f"{TOOL}_ratings_club_pass1"),
    ]:
        measured = []
        for seed in (3, 4):
            with geofair_db.connect(out / f"{seed}/study.duckdb") as db:
                measured.append(db.measure(run, scheme="club", basis="ratings").filter(group_name="rest"))
        row = summary.filter(model=model, stage=stage).row(0, named=True)
        for name in ("ndcg", "disparate_exposure"):
            values = [rows[name].item() for rows in measured]
            assert (row[name], row[f"{name}_sd"], row["seeds"]) == pytest.approx(
                (mean(values), stdev(values), 2)
            )
            assert stdev(values) > 0
        assert f"{row['ndcg']:.4f} ± {row['ndcg_sd']:.4f}" in tables[0]
        assert f"${row['ndcg']:.4f} \\pm {row['ndcg_sd']:.4f}$" in tables[1]
    assert r"A\|B 100%" in tables[0]


def test_the_figure_runs_from_the_plain_lists_to_the_repair(finished):
    out = finished / "out/own/seeds"
    steps, results = (pl.read_csv(out / f"{name}.csv") for name in ("tradeoff", "results"))
    for step, stage in ((0, "plain"), (5, "both passes")):
        ends = steps.filter(step=step).join(results.filter(stage=stage), on=["model", "basis", "seed"])
        assert ends.height == 2 * 2 * 2 * 2
        assert ends["ndcg"].to_list() == pytest.approx(ends["ndcg_right"].to_list())
    assert {TOOL, "MostPop", "NDCG@5"} <= set(ElementTree.parse(out / "tradeoff.svg").getroot().itertext())


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX, poppler"
)
def test_the_tables_compile(finished, tmp_path):
    shutil.copytree(
        finished / "out/own/seeds", tmp_path, ignore=shutil.ignore_patterns("[34]"), dirs_exist_ok=True
    )
    (tmp_path / "a.tex").write_text(
        r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs}"
        r"\begin{document}\input{tables}\end{document}"
    )
    subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL
    )
    printed = subprocess.check_output(["pdftotext", "-layout", "a.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    assert all(name in re.sub(" +", " ", printed) for name in (TOOL, "A|B 100%"))


def test_changed_lists_are_loaded_again_and_those_of_another_split_get_no_ndcg(finished, tmp_path, capsys):
    copy = shutil.copytree(finished, tmp_path / "copy")
    write_lists(copy, 4, trained_on=3)
    assert with_lists(copy, "--seeds", "4") == 0
    out, err = capsys.readouterr()
    assert "lists hold training items" in out
    assert re.findall(r"seed (\d): (?:re-ranking|training) (.*)", err) == [("4", TOOL)]
    assert "\r" not in out + err
    scored = pl.read_csv(copy / "out/own/seeds/summary.csv").drop_nulls("ndcg")
    assert set(scored["model"]) == {"mostpop"}
