"""`compare` against plain loops and SciPy's paired test."""

import json
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from itertools import combinations
from math import log, log2
from statistics import mean, median

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel

import geofair_db
from geofair_db import InputError
from tests import oracles
from tests.cases import CONTINENTS, generate, lists_of
from tests.refusals import says

ACCURACY = ["ndcg", "precision", "recall", "mrr", "hit_rate"]
AWKWARD = ["[1] 50% of A&B_c #2", r"*\input{x} $y^2$ ~", 'a--b <c> |d| "e" !`f\' café', "(g) }{ h"]


class World:
    """Candidates with short lists, co-productions and unknown items, and ratings on both sides of a split."""

    def __init__(self, db, seed, users=70, shift=10):
        rng = np.random.default_rng(seed)
        self.db = db
        self.case = generate(seed, users, 90, 25, 5, 0.2, 0.1, text_ids=seed % 2 == 1, short=0.15)
        self.case.candidates = self.case.candidates.with_columns(pl.col("score") + shift)
        self.ranked = self.case.ranked()
        self.train, self.test = defaultdict(set), defaultdict(set)
        for user, pairs in self.ranked.items():
            offered = dict(pairs)
            for item in self.case.countries:
                if rng.random() < (0.06 if item in offered else 0.01):
                    self.test[user].add(item)
                elif item not in offered and rng.random() < 0.04:
                    self.train[user].add(item)
        self.case.load(db, k=6)
        for part, rated in (("train", self.train), ("test", self.test)):
            rows = [(user, item) for user, items in rated.items() for item in items]
            db.load_ratings(pl.DataFrame(rows, ["user_id", "item_id"], orient="row"), part=part)

    def load(self, run, lists, **options):
        rows = [(user, item, rank) for user, items in lists.items() for rank, item in enumerate(items, 1)]
        frame = pl.DataFrame(rows, ["user_id", "item_id", "rank"], orient="row")
        self.db.load_candidates(frame, run=run, **{"k": 6} | options)
        return lists

    def by_user(self, lists, k):
        """Return {metric: {user: value}}."""
        found, weights = defaultdict(dict), self.case.weights(CONTINENTS.get)
        raters = Counter(item for items in self.train.values() for item in items)
        for user, items in lists.items():
            if wanted := self.test.get(user):
                hits = [rank for rank, item in enumerate(items, 1) if item in wanted]
                ideal = sum(1 / log2(rank + 2) for rank in range(min(k, len(wanted))))
                found["ndcg"][user] = sum(1 / log2(rank + 1) for rank in hits) / ideal
                found["precision"][user] = len(hits) / k
                found["recall"][user] = len(hits) / len(wanted)
                found["mrr"][user] = 1 / hits[0] if hits else 0
                found["hit_rate"][user] = float(bool(hits))
            found["popularity"][user] = mean(raters[item] for item in items)
            shown, rated = (
                oracles.representation(these, weights) for these in (items, self.train.get(user, ()))
            )
            if shown and rated:
                found["calibration"][user] = sum(abs(shown[g] - rated[g]) for g in {*shown, *rated}) / 2
        return found

    def by_run(self, lists):
        weights, slots = self.case.weights(CONTINENTS.get), Counter(sum(lists.values(), []))  # noqa: RUF017
        wanted = oracles.representation(list(weights), weights)
        counts = [slots[item] for item in weights]
        found = {
            "coverage": len(slots) / len(counts),
            "gini": sum(abs(a - b) for a, b in combinations(counts, 2)) / (len(counts) * sum(counts)),
        }
        for name, exposure in (("visibility_gap", False), ("exposure_gap", True)):
            shares = oracles.shares(lists, weights, exposure)
            found[name] = max(abs(shares[group] - share) for group, share in wanted.items())
        return found


def cells(rows, run, metric, *columns):
    found = rows.filter(run=run, metric=metric).select(columns)
    return found.item() if len(columns) == 1 else found.row(0)


def paired(before, after):
    users = sorted(before.keys() & after.keys())
    old, new = ([values[user] for user in users] for values in (before, after))
    if old == new:
        return 0, 0, 0, 1, len(users)
    test = ttest_rel(new, old)
    return mean(new) - mean(old), *test.confidence_interval(), test.pvalue, len(users)


@pytest.mark.parametrize(("seed", "shift"), [(0, 10), (1, 10), (2, -3)])
def test_every_figure_is_that_of_a_plain_loop(db, seed, shift):
    world, rng = World(db, seed, shift=shift), np.random.default_rng(seed)
    db.rerank("plain", into="fair", scheme="continent", k=9)
    runs = {"plain": oracles.plain(world.ranked, 25), "fair": lists_of(db, "fair")}
    shuffled = {u: [items[i] for i in rng.permutation(len(items))] for u, items in runs["plain"].items()}
    runs["theirs"] = world.load("theirs", shuffled)
    runs["fewer"] = world.load("fewer", dict(list(shuffled.items())[::2]), k=12)
    runs["same"] = world.load("same", runs["plain"], k=3)
    everything = db.compare("plain", list(runs)[1:], k=[9, 1, 6])
    assert everything.height == everything.select("run", "metric", "k").n_unique() == 5 * 15 * 3
    for k in (1, 6, 9):
        rows = everything.filter(k=k)
        cut = {run: {user: items[:k] for user, items in lists.items()} for run, lists in runs.items()}
        base, of_base = world.by_user(cut["plain"], k), world.by_run(cut["plain"])
        for run, lists in cut.items():
            for metric, value in world.by_run(lists).items():
                change = None if run == "plain" else value - of_base[metric]
                found = cells(rows, run, metric, "value", "change", "p_value")
                assert found == pytest.approx((value, change, None), abs=1e-9), (run, metric, k)
            for metric, values in world.by_user(lists, k).items():
                assert cells(rows, run, metric, "value") == pytest.approx(mean(values.values()), 1e-12)
                found = cells(rows, run, metric, "change", "low", "high", "p_value", "users")
                if run != "plain":
                    assert found == pytest.approx(paired(base[metric], values), 1e-5, 1e-7), (run, metric, k)
            if run != "plain":
                old, new = (
                    {
                        user: oracles.total_score({user: these[user]}, {user: world.ranked[user]})
                        for user in lists
                    }
                    for these in (cut["plain"], lists)
                )
                loss, low, high, p, users = paired(new, old)
                for metric, scale in (("", users), ("relative_", 1 / abs(mean(old.values())))):
                    found = cells(rows, run, f"{metric}score_loss", "value", "low", "high", "p_value")
                    expected = pytest.approx((loss * scale, low * scale, high * scale, p), 1e-5, 1e-9)
                    assert found == ((None,) * 4 if metric and shift < 0 else expected)
                old_ranks = [
                    runs["plain"][user].index(item) + 1
                    for user, items in lists.items()
                    for item in items
                    if item not in cut["plain"][user]
                ]
                assert cells(rows, run, "new_items", "value") == pytest.approx(len(old_ranks) / len(lists))
                assert cells(rows, run, "median_old_rank", "value") == (
                    median(old_ranks) if old_ranks else None
                )
    assert "in common" in cells(rows, "fewer", "ndcg", "note")
    assert "users are not the base's" in cells(rows, "fewer", "gini", "note")
    for _, family in everything.drop_nulls("p_value").group_by("metric", "k"):
        p = family["p_value"].to_list()
        # Holm's method is the closed test of Bonferroni's: the largest of its p-values over all subsets.
        subsets = [subset for size in range(1, 5) for subset in combinations(range(len(p)), size)]
        closed = [
            max(min(1, len(s) * min(p[j] for j in s)) for s in subsets if i in s) for i in range(len(p))
        ]
        assert family["p_holm"].to_list() == pytest.approx(closed)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with geofair_db.connect(tmp_path_factory.mktemp("compare") / "a.duckdb") as db:
        made = World(db, 4)
        made.plain = oracles.plain(made.ranked, 25)
        db.rerank("plain", into="fair", scheme="continent")
        yield made


def test_the_views_give_the_same_figures_at_a_runs_own_k(world):
    db, rows = world.db, world.db.compare("plain", "fair")
    views = {
        "effectiveness": ACCURACY,
        "catalogue_use": ["coverage", "gini"],
        "user_popularity": ["popularity"],
        "(from user_calibration where scheme = 'continent')": ["calibration"],
        "runs": ["score_loss", "relative_score_loss"],
    }
    for view, metrics in views.items():
        for metric in metrics:
            value = db.con.sql(f"""select avg("{metric}") from {view} where run = 'fair'""").fetchall()[0][0]
            assert cells(rows, "fair", metric, "value") == pytest.approx(value)


def test_rank_weights_and_traffic_count_as_in_the_run_and_unlike_ones_give_no_change(world):
    db, users = world.db, list(world.ranked)
    traffic = pl.DataFrame({"user_id": users, "weight": [1 + place % 7 for place in range(len(users))]})
    weighed = {"k": 4, "rank_weights": [5, 2, 2, 1, 1]}
    db.load_candidates(world.case.candidates, run="busy", traffic=traffic, **weighed)
    made = db.rerank("busy", into="busy_fair")
    world.load("alike", lists_of(db, "busy_fair"), traffic=traffic, **weighed)
    world.load("no_traffic", lists_of(db, "busy_fair"), **weighed)
    world.load("log_weights", lists_of(db, "busy_fair"), traffic=traffic, k=4)
    changes = {"busy_fair": 2, "alike": 2, "no_traffic": 0, "log_weights": 1}
    rows = db.compare("busy", *changes)
    for run, count in changes.items():
        gaps = db.measure(run, scheme="majority", basis="items")
        for name in ("visibility", "exposure"):
            assert cells(rows, run, f"{name}_gap", "value") == pytest.approx(
                gaps[f"disparate_{name}"].abs().max()
            )
        assert rows.filter(pl.col("metric").str.ends_with("gap"), run=run)["change"].count() == count
        assert cells(rows, run, "score_loss", "value") == pytest.approx(made.score_loss)
        assert cells(rows, run, "relative_score_loss", "value") == pytest.approx(made.relative_score_loss)
    with pytest.raises(InputError, match="Pass k=5"):
        db.compare("busy", "plain", k=6)


def test_several_schemes_and_segments_give_the_largest_gap(world):
    db, schemes = world.db, ["majority", "country"]
    db.load_segments(pl.DataFrame({"user_id": list(world.ranked)[::2], "segment": "a"}))
    rows = db.compare("plain", "fair", scheme=schemes, basis="ratings", per_segment=True)
    gaps = db.measure("fair", scheme=schemes, basis="ratings", per_segment=True)
    assert cells(rows, "fair", "exposure_gap", "value") == pytest.approx(
        gaps["disparate_exposure"].abs().max()
    )
    each = [cells(db.compare("plain", "fair", scheme=one), "fair", "calibration", "value") for one in schemes]
    assert cells(rows, "fair", "calibration", "value") == pytest.approx(mean(each))


def test_score_loss_is_withheld_unless_the_base_can_value_every_list(world):
    user = next(user for user, items in world.plain.items() if len(items) == 25)
    foreign = next(i for i in world.case.countries if i not in {*world.plain[user], *world.train[user]})
    world.load("foreign", world.plain | {user: [foreign, *world.plain[user]]})
    world.load("cut", world.plain | {user: world.plain[user][:3]})
    world.load("ranks", world.plain)
    world.load("swapped", world.plain | {user: world.plain[user][1::-1] + world.plain[user][2:]})
    rows = world.db.compare("ranks", "foreign", "cut", "swapped").filter(metric="score_loss")
    assert rows["value"].to_list() == pytest.approx([0, None, None, log(2) * (1 - 1 / log2(3))])
    assert rows["note"].str.contains("withheld").to_list() == [False, True, True, False]


def test_new_items_go_by_the_bases_ranks_even_if_a_repair_went_by_its_scores(db):
    rising = {"user_id": [1, 1, 1], "item_id": [1, 2, 3], "rank": [1, 2, 3], "score": [2.0, 1.0, 3.0]}
    db.load_countries(pl.DataFrame({"item_id": [1, 2, 3], "country": "FR"}))
    db.load_candidates(pl.DataFrame(rising), run="plain", k=1)
    db.rerank("plain", into="sorted", order="score")
    rows = db.compare("plain", "sorted")
    assert [cells(rows, "sorted", metric, "value") for metric in ("new_items", "median_old_rank")] == [1, 3]


def test_accuracy_is_withheld_for_lists_that_hold_training_items_at_the_depth_asked(world):
    db = world.db
    world.load("leaky", {user: [*world.train[user], *items] for user, items in world.plain.items()})
    world.load(
        "deep",
        {user: [*items[:12], *world.train[user]] for user, items in world.plain.items() if len(items) > 12},
    )
    for k, withheld in ((2, {"leaky"}), (14, {"leaky", "deep"})):
        rows = db.compare("plain", "leaky", "deep", k=k).filter(pl.col("metric").is_in(ACCURACY))
        blank = rows.filter(pl.col("value").is_null())
        assert (set(blank["run"]), set(blank["note"])) == (withheld, {"withheld: lists hold training items"})
    found = cells(db.compare("leaky", "plain"), "plain", "ndcg", "change", "p_holm", "note")
    assert found == (None, None, "no change: the base has no figure")


def test_a_file_gives_the_metrics_that_it_can_and_none_from_another_split(db):
    case = generate(0, 30, 40, 12)
    db.load_candidates(case.candidates, run="a")
    db.load_candidates(case.candidates.filter(user_id=11), run="one")
    db.load_candidates(case.candidates.filter(user_id=13), run="other")
    assert db.compare("a", "one").select("metric", "value", "p_value").rows()[4:] == [
        ("new_items", 0, None),
        ("median_old_rank", None, None),
        ("score_loss", 0, None),
        ("relative_score_loss", None, None),  # The base has negative scores.
    ]
    case.load(db).load_ratings(case.candidates.select("user_id", "item_id"))
    assert "no user in common" in cells(db.compare("one", "other"), "other", "popularity", "note")
    db.split()
    db.recommend("mostpop", run="old", depth=12)
    db.split(seed=1, replace=True)
    db.recommend("mostpop", depth=12)
    rows = db.compare("mostpop", "old", basis="ratings").filter(run="old")
    blank = rows.filter(pl.col("note").str.contains("another split"), pl.col("value").is_null())
    assert set(blank["metric"]) == {*ACCURACY, "visibility_gap", "exposure_gap", "popularity", "calibration"}
    with pytest.raises(InputError, match="holds only 12 ranks"):  # What follows is each country's best.
        db.compare("mostpop", "old", k=13)


@pytest.mark.parametrize(
    ("runs", "options", "message"),
    [
        (["fair"], {"k": [5, 7]}, '"fair" holds only 6 ranks'),
        (["fair"], {"k": 0}, "whole number"),
        (["fair"], {"k": "5"}, "whole number"),
        (["fair"], {"scheme": "genre"}, "no scheme"),
        (["plain"], {}, "at least one other"),
        (["fiar"], {}, "no run"),
        (["served"], {}, "is a log"),
    ],
)
def test_what_cannot_be_compared_is_refused(world, runs, options, message):
    if runs == ["served"]:
        world.db.load_log(world.case.candidates.select("item_id", rank=1, timestamp=1.7e9), run="served")
    with pytest.raises(InputError, check=says(message)):
        world.db.compare("plain", runs, **options)


@pytest.fixture
def awkward(world):
    """Return the arguments of a command that compares runs with such names, which have notes too."""
    for name in AWKWARD:
        lists = list(world.plain.items())[len(name) % 2 :]
        world.load(name, {user: items[::-1] for user, items in lists}, replace=True)
    world.db.close()
    return ["compare", world.db._store.path, "plain", *AWKWARD, "--k", 2, "--k", 5]


def test_the_command_prints_each_format(awkward, geofair):
    rows = json.loads(geofair(*awkward, "--format", "json")[1])
    assert list(rows[0])[:9] == ["run", "metric", "k", "value", "change", "low", "high", "p_value", "p_holm"]
    assert pl.read_csv(geofair(*awkward, "--format", "csv")[1].encode()).height == len(rows) == 5 * 15 * 2
    code, text, _ = geofair(*awkward)
    assert code == 0 and all(f"{row['value']:.4f}" in text for row in rows if row["metric"] == "ndcg")
    tables = geofair(*awkward, "--format", "latex")[1]
    assert r"{[}1{]} 50\% of A\&B\_c \#2 & $" in tables and r"\input" not in tables
    starred = [row for row in rows if row["metric"] != "score_loss" and row["p_holm"] is not None]
    assert tables.count("$^{*}$") == sum(row["p_holm"] < 0.05 for row in starred) > 0


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler"
)
def test_names_stay_text_in_a_compiled_table(awkward, geofair, tmp_path):
    opening = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs}\begin{document}"
    tables = geofair(*awkward, "--format", "latex")[1]
    (tmp_path / "a.tex").write_text(f"{opening}\n{tables}\n\\end{{document}}", encoding="utf-8")
    subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL
    )
    printed = subprocess.check_output(["pdftotext", "-layout", "a.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    for name in AWKWARD:
        assert re.sub(r"\s", "", name) in re.sub(r"\s", "", printed)
