import csv
import math
import re
import subprocess
import sys
from collections import Counter, defaultdict

import matplotlib
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from tests.report.pages import SAMPLE, load_countries, load_lists, small, written


def read(name):
    with (SAMPLE / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def shares(weighted_items):
    """Return each country's share of the weight on labelled items, by a plain loop over the sample's file."""
    made_in = {row["item_id"]: row["country"].split("|") for row in read("countries") if row["country"]}
    totals = Counter()
    for item, weight in weighted_items:
        for country in made_in.get(item, []):
            totals[country] += weight / len(made_in[item])
    return defaultdict(float, {country: part / totals.total() for country, part in totals.items()})


def plain_lists():
    lists = defaultdict(list)
    for row in sorted(read("candidates"), key=lambda row: (-float(row["score"]), int(row["item_id"]))):
        lists[row["user_id"]].append(row["item_id"])
    return {user: items[:10] for user, items in lists.items()}


def test_the_figures_are_those_of_a_plain_loop_over_the_files(full_page):
    slots = [(item, rank) for items in plain_lists().values() for rank, item in enumerate(items, 1)]
    items = shares((row["item_id"], 1) for row in read("countries"))
    ratings = shares((row["item_id"], 1) for row in read("ratings") if row["part"] == "train")
    visibility = shares((item, 1) for item, _ in slots)
    exposure = shares((item, 1 / math.log2(rank + 1)) for item, rank in slots)
    us = "United States"
    row = full_page.table("representation")[us]
    assert (row["Share of items"], row["Share of ratings"]) == (f"{items[us]:.2%}", f"{ratings[us]:.2%}")
    row = full_page.table("disparity")[us]
    assert row["Visibility"].startswith(f"{visibility[us]:.2%} → ")
    assert float(row["Visibility"].split()[-1][:-1]) == pytest.approx(100 * items[us], abs=0.05)
    assert row["Exposure gap, points"].startswith(f"{100 * (exposure[us] - items[us]):+.2f} → ")
    countries = full_page.table("map")
    assert len(countries) == len(items)
    for country in (us, "France", "Soviet Union", "Singapore"):
        expected = f"{exposure[country] / items[country]:.2f}" if exposure[country] else "never shown"
        assert countries[country]["Multiple"] == expected


def test_ndcg_is_that_of_a_plain_loop(full_page):
    liked = defaultdict(set)
    for row in read("ratings"):
        if row["part"] == "test":
            liked[row["user_id"]].add(row["item_id"])
    scores = [
        sum(1 / math.log2(place + 2) for place, item in enumerate(items) if item in liked[user])
        / sum(1 / math.log2(place + 2) for place in range(min(10, len(liked[user]))))
        for user, items in plain_lists().items()
        if liked[user]
    ]
    expected = f"{sum(scores) / len(scores):.4f}"
    assert (
        full_page.table("ndcg")["model"]["NDCG"]
        == full_page.table("frontier")["Plain lists"]["NDCG"]
        == expected
    )
    assert f"from {expected} to" in full_page.sections["header"]


def test_the_frontier_ends_at_the_repair(full_page):
    last, repair = full_page.table("frontier")["Step 4"], full_page.table("runs", "Re-ranked")["repaired"]
    for column in ("Score loss", "NDCG", "Change (95% interval)"):
        assert last[column] == repair[column]


def test_the_page_has_every_section_and_its_rules(full_page):
    expected = "header representation disparity runs ranks ndcg frontier who-pays map rules"
    assert list(full_page.sections) == expected.split()
    assert "counts 1/n for each" in full_page.sections["rules"]
    assert "no lists as near to the targets lose less" in full_page.sections["rules"]


def test_the_page_passes_no_verdict_and_names_no_path(full_page, odd_page):
    for page in (full_page, odd_page):
        assert not re.search(r"complian|\b(un)?fair|\bNone\b|\bnan\b", page.text)
        assert str(SAMPLE) not in page.source


def test_the_page_needs_nothing_outside_itself(full_page):
    ids = [attributes["id"] for _, attributes in full_page.elements if "id" in attributes]
    assert len(ids) == len(set(ids))
    references = re.findall(r'(?:href="|src="|url\()([^")]*)', full_page.source)
    assert references and all(target[0] == "#" and target[1:] in ids for target in references)
    assert not {tag for tag, _ in full_page.elements} & {"script", "link", "img", "image", "iframe"}


def test_names_stay_text(odd_page):
    groups, run = odd_page.names
    assert not {tag for tag, _ in odd_page.elements} & {"b", "u", "em", "s", "q"}
    assert set(groups) <= set(odd_page.drawn) and set(groups) <= set(odd_page.table("disparity"))
    assert run in odd_page.drawn and f"“{run}”" in odd_page.sections["header"]
    assert odd_page.tips[0] == "</title><b>"


def test_segments_get_their_own_rows(odd_page):
    assert {label.partition(":")[0] for label in odd_page.table("segments")} == {"<em>", "_"}
    assert odd_page.table("who-pays", "Loss by segment")["<em>"]["Users"] == "5"
    assert "Over the 2 plain runs in this file" in odd_page.sections["header"]


def test_who_pays_and_gains_by_hand(db, tmp_path):
    # Pass 1 gives item 7 the second slot of six more users, those who mind least. Item 2 stays for two.
    small(db).rerank("model", into="half", passes="visibility")
    page = written(db, tmp_path, steps=0)
    worst = 1 / (1 + 5 / 7)  # User 5's step from one candidate to the next.
    relative = worst / math.log2(3) / (10 + (10 - worst) / math.log2(3))
    assert "changes 6 of 10 lists (60.0%), with at most 1 new item" in page.sections["who-pays"]
    assert f"the worst off {relative:.3%}" in page.sections["who-pays"]
    assert list(page.table("who-pays")["Other countries"].values())[1:] == ["1 → 1", "6", "1", "100.0%"]
    assert "frontier" not in page.sections


def test_a_stale_repair_is_flagged_and_what_it_missed_is_listed(db, tmp_path):
    small(db).rerank("model", into="tried", scheme="country")
    db.drop("model")
    page = written(db, tmp_path)
    assert "“tried” is out of date" in page.sections["header"]
    assert page.table("disparity", "Targets that")["Japan"]["Why"] == "no user has a candidate from it"
    assert "Not drawn" in page.sections["frontier"]


def test_too_few_labels_leave_no_gap_on_the_page(db, tmp_path):
    load_countries(db, ["US", "FR", *[None] * 8])
    load_lists(db, [[3, 4]] * 3 + [[1, 4]])
    page = written(db, tmp_path)
    assert not {"disparity", "ranks", "map", "frontier"} & set(page.sections)
    assert page.table("runs")["model"]["Largest gap of any group"] == "too few labels"


def test_a_file_without_runs_or_countries_still_gets_a_page(db, tmp_path):
    db.load_groups(pl.DataFrame({"item_id": [1, 2, 3, 4], "group_name": list("aaab")}), scheme="size")
    assert written(db, tmp_path).table("representation")["b"]["Share of items"] == "25.00%"
    load_lists(db, [[1, 2]])
    assert "items in group “b” are under-recommended" in written(db, tmp_path, steps=0).sections["header"]


def test_many_groups_and_runs_are_all_in_the_tables(db, tmp_path):
    load_countries(db)
    codes = [code for (code,) in db.rows("select country from geofair_countries order by 1 limit 200")]
    load_countries(db, codes, replace=True)
    lists = {
        "algorithm": [f"run {n}" for n in range(36)],
        "user_id": 1,
        "item_id": range(1, 37),
        "score": 1.0,
    }
    db.load_candidates(pl.DataFrame(lists), k=1)
    page = written(db, tmp_path, scheme="country", steps=0)
    assert len(page.table("disparity")) == len(page.table("map")) == 200 and len(page.table("runs")) == 36
    assert "199 of 200 groups are under-recommended" in page.sections["header"]


def test_the_command_only_reads_and_gives_the_same_page_whatever_the_settings(geofair, tmp_path):
    path, out = tmp_path / "db.duckdb", tmp_path / "page.html"
    with geofair_db.connect(path, schema="audit") as db:
        small(db).rerank("model", into="repaired")
    stored, command = path.read_bytes(), ("report", path, "--schema", "audit", "--steps", 0, "--out", out)
    code, printed, _ = geofair(*command)
    assert code == 0 and printed.startswith("In the top 2 of") and path.read_bytes() == stored
    first = out.read_bytes()
    code, _, errors = geofair(*command)
    assert code == 2 and "--replace" in errors
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        settings = matplotlib.rcParams.copy()
        assert geofair(*command, "--replace")[0] == 0
        assert dict.items(matplotlib.rcParams) == dict.items(settings)
    assert out.read_bytes() == first


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run": "other"}, "There is no run"),
        ({"scheme": "other"}, "There is no scheme"),
        ({"basis": "ratings"}, "needs training ratings"),
        ({"per_segment": True}, "No user has a segment"),
        ({"steps": -1}, "--steps is a whole number"),
        ({"out": "ratings.csv"}, "must name an .html file"),
        ({"out": "missing/page.html"}, "does not exist"),
    ],
)
def test_a_bad_request_is_refused_and_nothing_is_lost(db, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    for name in ("page.html", "ratings.csv"):
        (tmp_path / name).write_text("kept")
    with pytest.raises(InputError, match=message):
        small(db).report(**{"out": "page.html", "replace": True} | options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept", "kept"]


def test_importing_the_package_loads_no_drawing_library():
    code = "import sys, geofair_db.cli; print({'matplotlib', 'jinja2'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
