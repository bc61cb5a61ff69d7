import statistics
from datetime import date, timedelta

import polars as pl
import pytest

from geofair_db.store import runs
from tests.report.pages import load_countries, load_lists, load_log, targets, words
from tests.served import wilson

MINUS = "\N{MINUS SIGN}"


def test_a_log_is_judged_over_its_whole_period(log_page):
    assert log_page.result.opening[:3] == (
        "The policy “own” is not met by “served”: both of its rules are broken, "
        "though by no more than chance could explain.",
        "The log has 60 impressions, on 3 of the 3 days from 1 Mar 2026 to 3 Mar 2026. "
        "Every gap is within chance, by the 95% margins, but the verdict goes by the shares as served.",
        "United States at most 60%: not met, 80.0% of slots and 80.0% of exposure. "
        "It is 20.0 points over its cap. That is within chance: the 95% margin is 28.2 points.",
    )
    assert "60 impressions · 10 users · 3 of 3 days" in log_page.header and "cost" not in log_page.header


def test_each_rule_stands_on_each_surface_with_its_margin(log_page):
    rows = {row["Surface"]: row for row in log_page.rows("standing") if row["Rule"] == "France at least 30%"}
    # At home, two users each saw France on three, two and one of the days. 2.262 is Student's t for ten.
    variance = statistics.variance([1, 1, 2 / 3, 2 / 3, 1 / 3, 1 / 3, 0, 0, 0, 0]) / 10
    trust = 12**2 / (2 * 9 + 2 * 4 + 2 * 1) / 10
    margin = wilson(0.4, 1 / (trust * variance / (0.4 * 0.6) + (1 - trust) / 10), 2.262)
    assert list(rows["home"].values())[3:] == [f"40.0% ± {100 * margin:.1f}", "none", "1 of 3"]
    assert [rows[surface]["Gap, points"] for surface in ("all", "search")] == [f"{MINUS}10.0", f"{MINUS}30.0"]


def test_a_chart_puts_each_day_where_it_stood_against_the_limit(log_page):
    charts = {words(figure[0]): figure[1] for figure in log_page.find("trend").iter("figure")}
    home = charts["France at least 30%: home"]
    first, second, third = (
        float(point.split(",")[1]) for point in home.find("polyline").get("points").split()
    )
    limit = float(home.find("path[@class='level']").get("d").split()[1].partition("H")[0])
    assert len(charts) == 6 and home.find("polygon") is not None
    assert first > second > third and limit == pytest.approx(
        (first + second) / 2, abs=0.02
    )  # 20%, 40% and 60%.


@pytest.mark.parametrize(
    ("options", "state"),
    [
        ({"since": "2026-03-02", "surface": "home"}, "met"),
        ({"until": "2026-03-03", "surface": "home"}, "broken"),
        ({"since": "2026-03-03", "tolerance": 0.1}, "tolerated"),
    ],
)
def test_a_period_or_a_surface_gets_the_gates_verdict(db, report, options, state):
    load_lists(load_log(db), [[1, 2]])
    page = report(basis="own", **options)
    assert (page.result.run, page.state) == ("served", state)
    assert db.gate("served", basis="own", **{"tolerance": 0} | options).passed == (state != "broken")


def test_a_period_without_impressions_gets_no_verdict(db, report):
    load_log(db)
    page = report(since="2026-04-01")
    assert page.result.opening[:2] == (
        "No verdict on “served”.",
        'Log "served" has no impressions since 2026-04-01.',
    )
    assert set(page.rules.values()) == {"unchecked"}


def test_a_long_log_goes_by_weeks_and_one_without_users_has_no_margins(db, report):
    rows = {"timestamp": ["2026-01-01", "2026-06-30"], "item_id": [1, 7], "rank": 1, "clicked": [0, 1]}
    load_log(db).load_log(pl.DataFrame(rows), run="long")
    page = report("long", basis="own")
    assert "Each rule by week" in page.text and "Margins need a user" in page.text
    assert list(page.table("standing")["France at least 30%"].values())[1:] == [
        "50.0%",
        "50.0%",
        "none",
        "1 of 2",
        "100.0%",
    ]


def test_lists_that_make_up_for_a_log_are_not_taken_for_it(db, report):
    load_lists(load_log(db), [[1, 7]] * 10, k=1)
    db.rerank("model", into="owed", basis="own", make_up="served", remaining=60, max_shift=1)
    page = report()
    assert page.result.run == "owed" and page.state == "met" and "60.0% of slots" in page.header
    assert "make up for the log “served”" in page.header and "served (log)" in page.table("plain-runs")


def daily_log(db, days, french=40, users=100, keep=None):
    """On each of these days of March, every user sees one item. A floor asks for 30% French ones."""
    load_countries(db)
    targets(db, scheme="country", group_name=["FR"], min_share=[0.3])
    rows = [
        (date(2026, 3, day), day * users + user, 7 if user < french else 1, 1)
        for day in days
        for user in range(users)
    ]
    log = pl.DataFrame(rows, ["timestamp", "user_id", "item_id", "rank"], orient="row")
    db.load_log(log.select(keep or log.columns), run="served")


def test_tolerated_missing_days_are_named_on_the_first_line_and_drawn_as_gaps(db, report):
    daily_log(db, [day for day in range(1, 21) if day not in (5, 6)])
    page = report("served", basis="own")
    assert page.result.opening[:2] == (
        "The rules of the policy “own” hold for “served” on the days with data. "
        "The log lacks 2 days (2026-03-05 to 2026-03-06).",
        "The log has 1,800 impressions, on 18 of the 20 days from 1 Mar 2026 to 20 Mar 2026.",
    )
    assert (page.state, page.result.status) == ("partial", "met")
    assert words(page.find("verdict")[0]) == page.result.opening[0]

    chart = page.find("trend").find(".//figure/svg")
    early, late = (
        [float(point.split(",")[0]) for point in line.get("points").split()]
        for line in chart.findall("polyline")[:2]
    )
    (gap,) = chart.findall("rect[@class='gap']")
    one_day = early[1] - early[0]
    assert (len(early), len(late)) == (4, 14)
    assert float(gap.get("x")) == pytest.approx(early[-1] + one_day / 2, abs=0.05)
    assert float(gap.get("width")) == pytest.approx(2 * one_day, abs=0.05)


def test_too_many_missing_days_leave_no_verdict_unless_they_are_allowed(db, report):
    daily_log(db, [1])
    month = {"basis": "own", "since": "2026-03-01", "until": "2026-04-01"}
    page = report(**month)
    assert (page.state, page.result.status) == ("unchecked", "not checked")
    assert "1 of the 31 days" in page.header and "raise --max-missing-days" in page.header
    assert page.header.count("lacks 30 days") == 1
    assert report(max_missing_days=1, **month).state == "partial"


def test_a_period_that_has_not_ended_is_met_so_far(db, report):
    today = runs.now().date()
    load_log(db)
    rows = {"timestamp": [today - timedelta(1), today], "item_id": 7, "rank": 1}
    db.load_log(pl.DataFrame(rows), run="running")
    page = report("running", basis="own", until=today + timedelta(9))
    assert page.state == "partial" and page.result.opening[0] == (
        "The policy “own” is met by “running” so far: both of its rules hold. "
        "The period has not ended: 2 of 10 days so far."
    )


@pytest.mark.parametrize(
    ("french", "headline"),
    [
        # Of 1,000 users, a share near 40% has a margin of about 1.96 * sqrt(0.4 * 0.6 / 1000) = 3 points.
        (39, "the United States and the rest of the world are off their shares by no more than chance could"),
        (35, "items from outside the United States are under-recommended, by 5.0 points."),
    ],
)
def test_a_gap_within_chance_is_not_called_under_recommendation(db, report, french, headline):
    daily_log(db, range(1, 11), french=french)
    page = report("served")
    assert page.result.opening[0].startswith(f"In “served”, {headline}")
    assert page.result.status == "not met"
    assert ("within chance: the 95% margin is 3.1 points" in page.header) == (french == 39)


def test_without_ids_the_opening_says_what_margins_need(db, report):
    daily_log(db, range(1, 11), french=39, keep=["timestamp", "item_id", "rank"])
    headline, summary = report("served").result.opening[:2]
    assert headline == "In “served”, items from outside the United States are 1.0 points under their share."
    assert "Chance cannot be ruled out for these gaps. Margins need a user_id or a request_id" in summary


@pytest.mark.parametrize("column", ["listener_id", "who"])
def test_margins_that_rest_on_requests_say_so(db, report, column):
    """Ten users make six requests each, and three of them always get the French item."""
    load_countries(db)
    rows = [
        (date(2026, 3, 1), user, 6 * user + visit, 7 if user < 3 else 1, 1)
        for user in range(10)
        for visit in range(6)
    ]
    log = pl.DataFrame(rows, ["timestamp", column, "request_id", "item_id", "rank"], orient="row")
    loaded = db.load_log(log, run="served")
    by_request = column == "who"
    assert ("name their column with" in str(loaded)) == by_request
    assert ("too narrow if users come back" in report("served").sections["trend"]) == by_request
    clusters, t = (60, 2.001) if by_request else (10, 2.262)
    margin = db.measure("served", scheme="majority", basis="items", margins=True)["visibility_margin"][0]
    assert margin == pytest.approx(wilson(0.3, clusters, t), rel=0.05)
