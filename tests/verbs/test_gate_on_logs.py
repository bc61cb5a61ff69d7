"""The gate on a period or a surface of a log, worked by hand."""

import json

import polars as pl
import pytest

import geofair_db
from tests.shop import stock

AMERICAN, FRENCH = 1, 3
LOG = pl.DataFrame(
    [
        ("2026-02-28 23:59:59", "home", "north", AMERICAN),
        ("2026-03-01 00:00:00", "home", "north", FRENCH),
        ("2026-03-01 12:00:00", "home", "south", FRENCH),
        ("2026-03-02 12:00:00", "search", "north", AMERICAN),
        ("2026-03-03 00:00:00", "search", "north", AMERICAN),
    ],
    ["timestamp", "surface", "segment", "item_id"],
    orient="row",
).with_columns(rank=1)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    floor = pl.DataFrame({"group_name": ["FR"], "min_share": [0.5]})
    with geofair_db.connect(path := tmp_path_factory.mktemp("gate") / "shop.duckdb") as db:
        stock(db).load_log(LOG, run="served")
        db.load_targets(floor, scheme="country", basis="law")
        markets = floor.join(pl.DataFrame({"segment": ["north", "south"]}), how="cross")
        db.load_targets(markets, scheme="country", basis="markets")
    return path


@pytest.mark.parametrize(
    ("options", "gap"),
    [
        ("--basis law", 0.5 - 2 / 5),
        ("--basis law --since 2026-03-01", 0),
        ("--basis law --since 2026-03-02", 0.5),
        ("--basis law --until 2026-03-01", 0.5),
        ("--basis law --until 2026-03-03", 0),
        ("--basis law --surface home", 0),
        ("--basis law --surface search", 0.5),
        ("--basis markets --per-segment --since 2026-03-01", 0.5 - 1 / 3),
        ("--basis markets --per-segment --surface home", 0),
        ("--basis markets --segment north --surface search", 0.5),
    ],
)
def test_only_the_impressions_that_were_asked_for_count(geofair, path, options, gap):
    options = f"--tolerance 0 --max-missing-days 1 --format json {options}"
    code, out, _ = geofair("gate", path, "served", *options.split())
    assert (code, json.loads(out)["largest_gap"]) == (int(gap > 0), pytest.approx(gap))


def test_the_verdict_names_its_period(geofair, path):
    options = ("--basis", "law", "--since", "2026-03-01", "--surface", "home", "--max-missing-days", 1)
    assert (
        'since 2026-03-01 on surface "home"' in geofair("gate", path, "served", "--tolerance", 0, *options)[1]
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("served --basis law --since 2026-04-01", "no impressions since 2026-04-01"),
        ("served --basis law --surface mail", 'no surface "mail"'),
        (
            "served --basis markets --per-segment --surface search",
            'no impressions in 1 segment: "south"',
        ),
        ("served --basis law --max-ndcg-drop 0.1", "is not known"),
        ("plain --basis law --since 2026-03-01", "is not a log"),
    ],
)
def test_what_has_no_impressions_has_not_passed(geofair, path, words, message):
    code, out, err = geofair("gate", path, *words.split(), "--tolerance", 1)
    assert (code, out) == (2, "")
    assert message in err
