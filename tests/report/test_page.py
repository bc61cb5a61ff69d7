import csv
import math
import re
import subprocess
import sys
from collections import Counter, defaultdict
from contextlib import chdir

import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from geofair_db.report.charts import BOTTOM
from tests.refusals import says
from tests.report.pages import SAMPLE, load_countries, load_lists, load_ratings, small, targets, words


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
    row = full_page.table("sizes")[us]
    assert (row["Share of items"], row["Share of ratings"]) == (f"{items[us]:.2%}", f"{ratings[us]:.2%}")
    assert row["Slots"].startswith(f"{visibility[us]:.2%} → ")
    assert float(row["Slots"].split()[-1][:-1]) == pytest.approx(100 * items[us], abs=0.05)
    assert f"(was {visibility[us]:.1%} and {exposure[us]:.1%})" in full_page.header
    countries = full_page.table("every-country")
    assert len(countries) == len(items)
    for country in (us, "France", "Soviet Union", "Singapore"):
        assert countries[country]["Exposure"].startswith(f"{exposure[country]:.2%} → ")
    shortest = sorted(items, key=lambda country: exposure[country] - items[country])[:5]
    assert [words(name) for name in full_page.find("ranking-before").findall(".//span/b")] == shortest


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
        full_page.table("accuracy")["model"]["NDCG"]
        == full_page.table("steps")["No repair"]["NDCG"]
        == expected
    )
    assert f"from {expected} to" in full_page.sections["who-pays"]


def test_the_frontier_ends_at_the_repair(full_page):
    last, scored = full_page.table("steps")["Step 4"], full_page.table("accuracy")["repaired"]
    assert last["Score given up"] == full_page.table("repairs")["repaired"]["Score given up"]
    assert (last["NDCG"], last["Change (95% interval)"]) == (
        scored["NDCG"],
        scored["Change in NDCG (95% interval)"],
    )


def test_the_page_has_every_section_and_its_rules(full_page):
    assert " ".join(full_page.sections) == "countries groups ranks frontier who-pays runs method"
    assert "counts 1/n for each" in full_page.sections["method"]
    assert "no lists as near to the targets lose less" in full_page.sections["method"]


def test_a_bare_file_gets_only_what_has_something_to_say(db, report):
    small(db)
    page = report(steps=2)
    assert " ".join(page.sections) == "countries groups ranks frontier method"
    assert not re.search("rating|NDCG|segment|no label", page.text)


def test_the_first_screen_has_no_term_of_art_and_the_page_no_claim_or_path(full_page, odd_page, log_page):
    for page in (full_page, odd_page, log_page):
        assert not re.search(r"(?i)scheme|basis|NDCG|visibility|re-rank|frontier", page.header)
        assert not re.search(
            r"complian|\b(un)?fair|\bNone\b|\bnan\b|\bFalse\b|[a-z]\.[A-Z]\w* [a-z]+ [a-z]", page.text
        )
        assert str(SAMPLE) not in page.source


@pytest.mark.parametrize(
    ("weights", "said"),
    [
        ("log", "1 / log2(r + 1)"),
        ("geometric:0.5", "counts 0.5 times"),
        ("3,1,1", "the ranks count 3 and 1."),
    ],
)
def test_exposure_is_explained_and_counted_by_the_runs_own_weights(db, report, weights, said):
    load_countries(db)
    traffic = pl.DataFrame({"user_id": [1, 2], "weight": [3, 1]})
    load_lists(db, [[1, 7, 8], [1, 2, 7]], rank_weights=weights, traffic=traffic)
    db.rerank("model", into="repaired", loss="relative")
    page, second = report(), {"log": 1 / math.log2(3), "geometric:0.5": 0.5, "3,1,1": 1 / 3}[weights]
    assert f"(was 37.5% and {0.75 * second / (1 + second):.1%})" in page.header
    assert all(part in page.sections["method"] for part in (said, "by their traffic", "relative loss"))
    assert ("log2" in page.text) == (weights == "log")


def test_the_rules_in_force_list_every_limit_with_its_members(db, report):
    small(db).load_groups(pl.DataFrame({"group_name": "EU", "country": ["FR", "DE"]}), scheme="eu")
    db.load_segments(pl.DataFrame({"user_id": [1, 2], "segment": "north"}))
    targets(db, scheme="eu", group_name=["EU", "EU"], segment=["north", None], min_share=[0.3, 0.125])
    row = report(basis="own").table("limits")["EU"]
    assert row["Limits"] == "north: at least 30%; elsewhere: at least 12.5%"
    assert (row["Members"], row["Items"]) == ("France and Germany", "3.0")


def test_a_rules_ranks_are_of_its_own_users_and_of_all_slots(db, report):
    load_countries(db, ["US", "FR", None])
    load_lists(db, [[2, 1], [3, 1], *[[1, 2]] * 18])
    db.load_segments(pl.DataFrame({"user_id": [1, 2], "segment": "north"}))
    targets(db, scheme="country", group_name=["FR"], segment=["north"], min_share=[0.5])
    chart = report(basis="own").find("ranks")
    first, second = (float(dot.get("cy")) for dot in chart.iter("circle"))
    # France has one of the north's two first slots, which puts it on the limit, and none of the second.
    assert (
        chart.find(".//path[@class='level']").get("d").split()[1].startswith(f"{first}H") and second == BOTTOM
    )


def test_the_page_needs_nothing_outside_itself(full_page):
    ids = [element.get("id") for element in full_page.root.findall(".//*[@id]")]
    assert len(ids) == len(set(ids))
    references = re.findall(r'(?:href="|src="|url\()([^")]*)', full_page.source)
    assert references and all(target[0] == "#" and target[1:] in ids for target in references)
    assert not {element.tag for element in full_page.root.iter()} & {
        "script",
        "link",
        "img",
        "image",
        "iframe",
    }


def test_names_stay_text_and_whole(odd_page, full_page):
    groups, run = odd_page.names
    assert not {element.tag for element in odd_page.root.iter()} & {"u", "em", "s", "q"}
    assert set(odd_page.rules) == {f"{group} at least 15%" for group in groups}
    assert f"“{run}”" in odd_page.header and "<b>note" in odd_page.header
    assert odd_page.root.find("head/title").text == "</title><b>"
    assert "&amp;" not in odd_page.text and any("<b>R&D</b>" in line for line in odd_page.result.opening)
    assert "…" not in full_page.text and "_that_differs_in" in full_page.sections["runs"]


def test_segments_get_their_own_rows(odd_page):
    assert set(odd_page.table("by-segment")) == {"<em>", "_"}
    assert odd_page.table("loss-by-segment")["<em>"]["Users"] == "5"


def test_who_pays_and_gains_by_hand(db, report):
    # Pass 1 gives item 7 the second slot of six more users, those who mind least. Item 2 stays for two.
    small(db).rerank("model", into="half", passes="visibility")
    page = report()
    worst = 1 / (1 + 5 / 7)  # User 5's step from one candidate to the next.
    relative = worst / math.log2(3) / (10 + (10 - worst) / math.log2(3))
    assert "changes 6 of 10 lists, with at most 1 new item" in page.sections["who-pays"]
    assert f"{relative:.1%} less for the worst-off user" in page.header
    assert list(page.table("gains")["Outside the United States"].values())[1:] == [
        "+6.0",
        "2 → 8",
        "1 → 1",
        "100.0% → 100.0%",
        "80.0%",
    ]
    assert "frontier" not in page.sections


def test_withheld_ndcg_is_not_quoted(db, report):
    load_ratings(small(db), [(user, 1) for user in range(1, 11)], part="train")
    load_ratings(db, [(user, 7) for user in range(1, 11)], part="test")
    db.rerank("model", into="repaired")
    page = report(steps=2)
    assert "would mislead: lists hold training items." in page.text and "accuracy" not in page.header
    assert "NDCG" not in page.text


def test_a_file_without_runs_or_countries_still_gets_a_page(db, report):
    db.load_groups(pl.DataFrame({"item_id": [1, 2, 3, 4], "group_name": list("aaab")}), scheme="size")
    assert report().table("sizes")["b"]["Share of items"] == "25.00%"
    load_lists(db, [[1, 2]] * 3)
    assert (
        report().result.opening[0] == "In “model”, items in group “b” are under-recommended, by 25.0 points."
    )


def test_many_groups_and_runs_are_all_there(db, report):
    load_countries(db)
    codes = [code for (code,) in db._store.rows("select country from geofair_countries order by 1 limit 200")]
    load_countries(db, codes, replace=True)
    lists = {
        "algorithm": [f"run {n}" for n in range(36)],
        "user_id": 1,
        "item_id": range(1, 37),
        "score": 1.0,
    }
    db.load_candidates(pl.DataFrame(lists), k=1)
    page = report(scheme="country")
    assert len(page.rules) == 200 and len(page.table("plain-runs")) == 36
    assert page.result.opening[-1] == "The page has 180 more rules: 180 not met (largest gap 0.50 points)."


def test_the_command_only_reads_and_gives_the_same_page_again(geofair, tmp_path):
    path, out = tmp_path / "db.duckdb", tmp_path / "page.html"
    with geofair_db.connect(path, schema="audit") as db:
        small(db).rerank("model", into="repaired")
    stored, command = path.read_bytes(), ("report", path, "--schema", "audit", "--steps", 0, "--out", out)
    code, printed, _ = geofair(*command)
    assert (
        code == 0
        and printed.startswith("In “repaired”, the United States and")
        and path.read_bytes() == stored
    )
    first = out.read_bytes()
    code, _, errors = geofair(*command)
    assert code == 2 and "--replace" in errors
    assert geofair(*command, "--replace")[0] == 0
    assert out.read_bytes() == first
    # Only `gate` fails a job over a broken rule.
    code, printed, _ = geofair("report", path, "model", *command[2:], "--replace")
    assert code == 0 and "are under-recommended" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run": "other"}, "There is no run"),
        ({"scheme": "other"}, "There is no scheme"),
        ({"basis": "ratings"}, "needs training ratings"),
        ({"per_segment": True}, "No user has a segment"),
        ({"since": "2026-03-01"}, "is not a log"),
        ({"tolerance": 2}, "--tolerance must be a share"),
        ({"max_missing_days": 3}, "--max-missing-days must be a number from 0 to 1"),
        ({"steps": -1}, "--steps must be a whole number"),
        ({"out": "ratings.csv"}, "must name an .html file"),
        ({"out": "missing/page.html"}, "does not exist"),
    ],
)
def test_a_bad_request_is_refused_and_nothing_is_lost(db, tmp_path, options, message):
    for name in ("page.html", "ratings.csv"):
        (tmp_path / name).write_text("kept")
    with chdir(tmp_path), pytest.raises(InputError, check=says(message)):
        small(db).report(**{"out": "page.html", "replace": True} | options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept", "kept"]


def test_importing_the_package_loads_no_template_library():
    code = "import sys, geofair_db.cli; print({'jinja2'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
