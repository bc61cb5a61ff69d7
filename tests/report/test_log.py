import statistics

import polars as pl
import pytest

from tests.report.pages import load_lists, load_log, words
from tests.served import wilson

MINUS = "\N{MINUS SIGN}"


def test_a_log_is_judged_over_its_whole_period(log_page):
    assert log_page.result.opening[:3] == (
        "The policy “own” is not met: both of its rules are broken.",
        "This is what was served from 1 Mar 2026 to 3 Mar 2026.",
        "United States at most 60%: not met, 80.0% of slots and 80.0% of exposure. "
        "It is 20.0 points over its cap.",
    )
    assert "60 items shown" in log_page.header and "cost" not in log_page.header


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
    assert page.result.opening == ("No verdict.", 'Log "served" has no impressions since 2026-04-01.')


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
