"""A log's figures and margins against a plain loop, and the margins against the truth."""

import json
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db import GeofairError
from geofair_db.metrics import figures
from geofair_db.metrics.periods import Period
from geofair_db.store import runs
from tests import served
from tests.refusals import says
from tests.served import assert_agree

LOG = served.generate()


@pytest.fixture(scope="module")
def logged():
    with geofair_db.connect(":memory:") as db:
        served.label(db).load_log(served.generate(9), run="other")
        for batch in LOG.iter_slices(700):
            db.load_log(batch, run="served", append=True)
        yield db


@pytest.mark.parametrize("basis", ["items", "law"])
@pytest.mark.parametrize(
    "by",
    [
        (),
        ("day",),
        ("surface",),
        ("segment",),
        ("day", "surface", "segment"),
        ("week", "surface"),
        ("month",),
    ],
)
def test_shares_clicks_and_margins_equal_a_plain_loops(logged, by, basis):
    cuts = [cut for cut in by if cut != "segment"]
    found = logged.measure(
        "served", scheme="eu", basis=basis, by=cuts, per_segment="segment" in by, margins=True
    )
    assert {"visibility_margin", "exposure_margin", "click_share"} <= set(found.columns)
    keys = [cut if cut in ("surface", "segment") else "period" for cut in by]
    assert_agree(found, served.figures(LOG.to_dicts(), by, of_all=basis == "law"), keys)


def test_a_period_includes_its_first_day_and_not_its_last(logged):
    inside = LOG.filter(
        pl.col("timestamp").is_between(datetime(2026, 2, 27), datetime(2026, 3, 3), "left"), surface="home"
    )
    options = {"since": "2026-02-27", "until": date(2026, 3, 3), "surface": "home"}
    found = logged.measure("served", scheme="eu", basis="law", margins=True, **options)
    assert_agree(found, served.figures(inside.to_dicts(), of_all=True), [])
    with logged._store.reading():
        log = runs.find(logged._store, "served", allow_log=True)
        amounts = figures.served(logged._store, log, Period.of(**options), schemes=["eu"], per_segment=True)
    north = [
        served.parts(row["item_id"]) for row in inside.to_dicts() if served.CUTS["segment"](row) == "north"
    ]
    assert amounts.filter(segment="north", group_name="EU").select(
        "slots", "all_slots", "labelled_slots"
    ).rows() == [(sum(part.get("EU", 0) for part in north), len(north), sum(map(bool, north)))]


def test_the_views_measure_a_log_as_measure_does(logged):
    which = "where run = 'served' and scheme = 'eu' and basis = 'law'"
    for view, by, keys in [
        (f"disparity {which}", (), []),
        (f"disparity_by_segment {which}", ("segment",), ["segment"]),
        (f"disparity_by_day {which} and surface is null", ("day",), ["period"]),
        (f"disparity_by_day {which} and surface is not null", ("day", "surface"), ["period", "surface"]),
        (f"disparity_history {which} and segment is null", ("day",), ["run_date"]),
    ]:
        assert_agree(logged.frame(f"from {view}"), served.figures(LOG.to_dicts(), by, of_all=True), keys)
    by_rank = logged._store.rows(
        "select rank, slots from exposure_by_rank where run = 'served' and group_name = 'JP'"
    )
    japanese = LOG.filter(pl.col("item_id").is_in([i for i, c in served.MADE_IN.items() if c == ["JP"]]))
    assert dict(by_rank) == dict(japanese["rank"].value_counts().rows())


def test_a_day_with_one_surface_has_margins_like_any_other(db):
    day = pl.col("timestamp").dt.day()
    surface = pl.when(day % 3 == 0).then(pl.lit("home")).when(day % 3 == 1).then("surface")
    log = LOG.with_columns(surface=surface)
    served.label(db).load_log(log, run="served")
    found = db.frame("from disparity_by_day where scheme = 'eu' and basis = 'law' and surface is not null")
    assert set(found.group_by("period").agg(pl.col("surface").n_unique())["surface"]) == {1, 3}
    assert found["visibility_margin"].count() > 0.8 * found.height
    assert_agree(
        found, served.figures(log.to_dicts(), ("day", "surface"), of_all=True), ["period", "surface"]
    )


def test_rank_weights_of_a_log_and_its_k(db):
    served.label(db).load_log(LOG, run="served", k=5, rank_weights="geometric:0.7")
    expected = served.figures(
        LOG.filter(pl.col("rank") <= 5).to_dicts(), of_all=True, weight=lambda r: 0.7**r
    )
    assert_agree(db.measure(scheme="eu", basis="law", margins=True), expected, [])


def test_margins_need_a_user_or_a_request_on_every_row_and_more_than_one_of_them(db):
    served.label(db)
    logs = {
        "nobody": LOG.drop("user_id", "request_id"),
        "some": LOG.drop("request_id"),
        "one": LOG.with_columns(user_id=100),
        "requests": LOG.drop("user_id"),
    }
    for name, log in logs.items():
        db.load_log(log, run=name)
    found = db.measure(scheme="eu", basis="law", margins=True)
    assert found.filter(pl.col("exposure_margin").is_not_null())["run"].unique().to_list() == ["requests"]
    by_request = served.figures(LOG.with_columns(user_id=None).to_dicts(), of_all=True)
    assert_agree(found.filter(run="requests"), by_request, [])


def coverage(db, activity, taste, truth, users=150):
    """Return how often each margin covers the truth. Each day is a log of its own, with new users."""
    random = np.random.default_rng(2)
    user = np.repeat(np.arange(len(taste)), np.minimum(np.ceil(activity), 5000).astype(int))
    log = {
        "timestamp": served.START.timestamp() + 86_400 * (user // users + 0.5),
        "user_id": user,
        "item_id": np.where(random.random(len(user)) < taste[user], 11, 12),
        "rank": random.integers(1, 11, len(user)),
    }
    db.load_countries(pl.DataFrame({"item_id": [11, 12], "country": ["FR", "US"]}))
    db.load_log(pl.DataFrame(log), run="served")
    found = db.measure(scheme="country", basis="items", by="day", margins=True)
    assert found.height == 2 * len(taste) // users
    return [
        ((rows[name] - share).abs() <= rows[f"{name}_margin"]).mean()
        for rows, share in (
            (found.filter(group_name="FR"), truth),
            (found.filter(group_name="US"), 1 - truth),
        )
        for name in ("visibility", "exposure")
    ]


@pytest.mark.parametrize("heavy", ["lognormal", "pareto"])
def test_margins_cover_the_true_share_in_95_of_100_logs_with_heavy_users(db, heavy):
    random, size = np.random.default_rng(1), 1000 * 150
    activity = random.lognormal(1.5, 1.3, size) if heavy == "lognormal" else 4 + 4 * random.pareto(1.3, size)
    assert all(0.92 <= each <= 0.98 for each in coverage(db, activity, random.beta(0.9, 2.1, size), 0.3))


@pytest.mark.parametrize(("fans", "stray"), [(1, 0), (6, 0), (2, 0.005)])
def test_margins_cover_a_group_that_a_handful_saw_and_the_group_that_all_others_saw_alone(db, fans, stray):
    """A few of a day's 150 users see only French items, and the others none or a stray one."""
    random, size = np.random.default_rng(1), 200 * 150
    taste = np.where(random.random(size) < fans / 150, 1, stray)
    truth = stray + (1 - stray) * fans / 150
    assert min(coverage(db, random.lognormal(0.5, 1, size), taste, truth)) >= 0.95


def test_users_who_all_saw_the_same_leave_a_margin(db):
    db.load_countries(pl.DataFrame({"item_id": [1, 2, 3], "country": ["US", "FR", "JP"]}))
    users = pl.DataFrame({"user_id": range(1000), "timestamp": served.START})
    for run, items in {"alone": [1, 1, 1, 1], "mixed": [1, 1, 2, 1]}.items():
        db.load_log(users.join(pl.DataFrame({"item_id": items, "rank": 1}), how="cross"), run=run)
    # Wilson's upper end for none of 1,000 is t^2 / (1,000 + t^2), and t is 1.96234.
    expected = 0.003836 * np.array([1, 1, 1, 0.75, 1, 0.75])
    found = db.measure(scheme="country", basis="items", margins=True).sort("run", "group_name")
    for name in ("visibility_margin", "exposure_margin"):
        assert found[name].to_numpy() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": ["day", "week"]}, "--by takes at most one of"),
        ({"by": "hour"}, "--by takes at most one of"),
        ({"since": "1/3/2026"}, "--since must be a date in UTC"),
        ({"until": "2026-03-01T12:00"}, "--until must be a date in UTC"),
        ({"since": "2026-03-01", "until": "2026-03-01"}, "no day from"),
        ({"since": served.START + timedelta(days=30)}, "no impressions since 2026-03-27"),
        ({"surface": "it's"}, 'no surface "it\'s". It has "home"'),
    ],
)
def test_a_period_that_cannot_be_measured_is_refused(logged, options, message):
    with pytest.raises(GeofairError, check=says(message)):
        logged.measure("served", **options)


def test_the_command_prints_a_trend(geofair, tmp_path):
    with geofair_db.connect(path := tmp_path / "shop.duckdb") as db:
        served.label(db)
    LOG.write_csv(tmp_path / "log.csv")
    assert geofair("load-log", path, tmp_path / "log.csv", "--run", "served")[0] == 0
    asked = ["measure", path, "--by", "day", "--by", "surface", "--margins", "--basis", "law"]
    code, out, _ = geofair(*asked)
    assert code == 0
    assert all(word in out for word in ('surface "search"', "2026-03-01", "exposure_margin", "click_share"))
    found = pl.DataFrame(json.loads(geofair(*asked, "--format", "json")[1]), infer_schema_length=None)
    expected = served.figures(LOG.to_dicts(), ("day", "surface"), of_all=True)
    assert_agree(found.with_columns(pl.col("period").str.to_date()), expected, ["period", "surface"])


def test_the_table_says_what_null_margins_need(db):
    db.load_countries(pl.DataFrame({"item_id": [1, 2], "country": ["US", "FR"]}))
    log = pl.DataFrame({"timestamp": "2026-03-01", "user_id": [1, 2], "item_id": [1, 2], "rank": 1})
    db.load_log(log, run="named")
    db.load_log(log.drop("user_id"), run="anonymous")
    assert "Margins need a user_id" in db.measure("anonymous", margins=True).in_words()
    assert "Margins need" not in db.measure("named", margins=True).in_words()
