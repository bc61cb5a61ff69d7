"""The one verdict, through the gate, on cases that are worked by hand."""

import json
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from geofair_db import InputError
from tests.shop import CANDIDATES, stock

AMERICAN, FRENCH = 1, 3
SEGMENTS = pl.DataFrame({"user_id": [1, 2, 3, 4], "segment": ["home", "home", "away", "away"]})
MARCH = {"since": "2026-03-01", "until": "2026-04-01"}
FLOOR = {"basis": "law", "tolerance": 0}


def log_of(days, **columns):
    """One French and one American impression on each day."""
    rows = [(day, item) for day in days for item in (FRENCH, AMERICAN)]
    log = pl.DataFrame(rows, ["timestamp", "item_id"], orient="row")
    return log.with_columns(rank=1, **{name: pl.lit(value) for name, value in columns.items()})


def march(*missing):
    return [date(2026, 3, day) for day in range(1, 32) if day not in missing]


def targets(db, *rows, basis="law", **options):
    columns = {"scheme": str, "segment": str, "group_name": str, "min_share": float, "max_share": float}
    db.load_targets(pl.DataFrame(rows, columns, orient="row"), basis=basis, **options)


def first_line(verdict):
    return str(verdict).splitlines()[0]


@pytest.fixture
def shop(db):
    targets(stock(db), ("country", None, "FR", 0.4, 1))
    return db


def test_a_repair_of_some_schemes_never_passes_for_the_whole_policy(db):
    targets(stock(db), ("country", None, "FR", 0.25, 1), ("continent", None, "Asia", 0.45, 1))
    db.rerank("plain", into="part", basis="law", scheme="country")

    whole = db.gate("part", **FLOOR)
    assert not whole
    assert whole.rules.select("group_name", "status").rows() == [("Asia", "not met"), ("FR", "met")]

    as_made = db.gate("part", tolerance=0)
    assert as_made and not as_made.complete
    assert first_line(as_made).startswith("PASSED IN PART")
    assert 'covers 1 of the 2 rules, and leaves out scheme "continent"' in first_line(as_made)
    assert as_made.rules.select("group_name", "status").rows() == [("Asia", "not checked"), ("FR", "met")]


def test_each_status_and_its_reason(db):
    # Of the eight slots, six are American, one French and one Japanese.
    rules = [
        ("country", None, "US", 0, 0.5),
        ("country", None, "FR", 0.15, 1),
        ("country", None, "JP", 0.1, 1),
    ]
    targets(stock(db), *rules)
    verdict = db.gate("plain", basis="law", tolerance=0.03, only="visibility")
    assert verdict.rules.select("group_name", "status", "reason", pl.col("gap").round(9)).rows() == [
        ("FR", "met within the tolerance", "under its floor", -0.025),
        ("JP", "met", None, 0),
        ("US", "not met", "over its cap", 0.25),
    ]
    assert "covers 3 of the 3 rules, in visibility only" in first_line(verdict)
    assert "2 of 3, 1 of them only by that tolerance" in str(verdict)


def test_a_rule_for_all_segments_has_a_row_in_each_that_is_not_exempt(db):
    stock(db).load_segments(SEGMENTS[:3])
    targets(db, ("country", None, "US", 0.4, 1), ("country", "home", "US", 0, 1))
    verdict = db.gate("plain", **FLOOR)
    assert verdict.complete
    assert verdict.rules["segment"].to_list() == ["away", "unassigned"]
    assert "covers 1 of the 2 rules" in first_line(db.gate("plain", segment="away", **FLOOR))
    with pytest.raises(InputError, match='no rule to check in "home"'):
        db.gate("plain", segment="home", **FLOOR)
    with pytest.raises(InputError, match="cannot be pooled"):
        db.gate("plain", per_segment=False, **FLOOR)


@pytest.mark.parametrize("basis", ["law", "items"])
def test_a_market_without_lists_is_never_passed_over(shop, basis):
    shop.load_segments(SEGMENTS)
    shop.load_candidates(CANDIDATES.filter(pl.col("user_id") > 2), run="partial", k=2)
    with pytest.raises(InputError, match='no lists in 1 segment: "home"'):
        shop.gate("partial", tolerance=1, basis=basis, per_segment=True)
    pooled = shop.gate("partial", tolerance=1, basis=basis)
    assert pooled and not pooled.complete
    assert 'no lists in 1 segment: "home"' in first_line(pooled)


def test_a_market_without_users_is_named(db):
    stock(db).load_segments(SEGMENTS)
    rules = [("country", market, "US", 0.4, 1) for market in ("home", "next year")]
    targets(db, *rules, allow_empty_segments=True)
    assert 'covers 1 of the 2 rules, and leaves out segment "next year" (no users)' in first_line(
        db.gate("plain", **FLOOR)
    )


def test_a_log_gives_its_impressions_and_days(shop):
    shop.load_log(log_of(march()), run="served")
    verdict = shop.gate("served", **FLOOR)
    assert verdict.complete and first_line(verdict).startswith("PASSED: ")
    assert "62 impressions on 31 of 31 days, 2026-03-01 to 2026-03-31." in str(verdict)


def test_a_tenth_of_the_days_may_be_missing_and_they_are_named(shop):
    shop.load_log(log_of(march(1, 2, 17)), run="served")
    verdict = shop.gate("served", **FLOOR, **MARCH)
    assert verdict and "lacks 3 days (2026-03-01 to 2026-03-02, 2026-03-17)" in first_line(verdict)
    found = json.loads(verdict.to_json())
    assert (found["passed"], found["complete"], found["impressions"]) == (True, False, 56)
    assert found["days"] == {
        "first": "2026-03-01",
        "last": "2026-03-31",
        "ended": True,
        "asked": 31,
        "with_data": 28,
        "missing": 3,
        "gaps": [
            {"first": "2026-03-01", "last": "2026-03-02"},
            {"first": "2026-03-17", "last": "2026-03-17"},
        ],
    }
    assert shop.gate("served", **FLOOR, since="2026-03-01", until="2026-03-31")  # 3 of 30 is a tenth.
    with pytest.raises(InputError, match=r"on 26 of the 29 days .* raise max_missing_days= from 0\.1"):
        shop.gate("served", **FLOOR, since="2026-03-01", until="2026-03-30")
    with pytest.raises(InputError, match="could not check"):
        shop.gate("served", **FLOOR, **MARCH, max_missing_days=0)


def test_a_surface_that_stopped_logging_lacks_the_days_since(shop):
    both = [log_of(march(), surface="home"), log_of(march()[:10], surface="mail")]
    shop.load_log(pl.concat(both), run="served")
    with pytest.raises(InputError, match=r"lacks 21 days \(2026-03-11 to 2026-03-31\)"):
        shop.gate("served", **FLOOR, surface="mail")


def test_a_market_that_left_the_log_is_missed_but_not_one_that_came_later(shop):
    logs = [log_of(march(), segment="old"), log_of(march()[:10], segment="closed")]
    shop.load_log(pl.concat([*logs, log_of(march()[20:], segment="new")]), run="served")
    assert shop.gate("served", **FLOOR, per_segment=True, until="2026-03-11").complete
    with pytest.raises(InputError, match='no impressions in 1 segment: "closed"'):
        shop.gate("served", **FLOOR, per_segment=True, since="2026-03-21")
    assert shop.gate("served", **FLOOR, segment=["old", "new"], since="2026-03-21").impressions == 44


def test_a_period_that_has_not_ended_is_judged_so_far(shop):
    today = datetime.now(UTC).date()
    shop.load_log(log_of([today - timedelta(ago) for ago in (3, 2, 1)]), run="served")
    verdict = shop.gate("served", **FLOOR, until=today + timedelta(27))
    assert verdict and not verdict.complete
    assert first_line(verdict).startswith("PASSED SO FAR")
    assert "3 of 30 days so far" in first_line(verdict)
    assert shop.gate("served", **FLOOR, until=today).complete
    # Days to come do not dilute those that are missing.
    with pytest.raises(InputError, match="on 3 of the 4 days so far"):
        shop.gate("served", **FLOOR, since=today - timedelta(4), until=today + timedelta(300))


@pytest.mark.parametrize("share", [-0.1, 10, float("nan"), "0.1"])
def test_the_limit_on_missing_days_is_a_share(shop, share):
    with pytest.raises(InputError, match="max_missing_days= must be a number from 0 to 1"):
        shop.gate("plain", tolerance=1, max_missing_days=share)
