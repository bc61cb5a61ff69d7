"""A log of counted rows gives what its expanded form gives, wherever a log is used."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import geofair_db
from geofair_db import GeofairError
from tests import served
from tests.formats.test_versions import unpacked
from tests.refusals import says
from tests.shop import stock

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)
# The counts follow the item, so that to ignore them moves every share.
COUNTED = (
    served.generate(rows=300, days=4, start=TODAY - timedelta(days=4))
    .with_columns(pl.col("timestamp").dt.truncate("1d"), impressions=1 + 3 * (pl.col("item_id") % 6))
    .with_columns(clicks=pl.col("impressions") // 3 * pl.col("clicked").fill_null(False))
    .drop("clicked")
)
TOTAL = COUNTED["impressions"].sum()
SMALL = pl.DataFrame(
    {"date": "2026-05-04", "item_id": [11, 10, 10], "position": [1, 1, 2], "impressions": [30, 50, 20]}
)


def expanded(counted):
    rows = counted.with_columns(copy=pl.int_ranges("impressions")).explode("copy")
    return rows.with_columns(clicked=pl.col("copy") < pl.col("clicks")).drop("copy", "impressions", "clicks")


def assert_same(first, second):
    assert first.height
    first, second = (frame.drop("run", strict=False) for frame in (first, second))
    keys = first.select(pl.col(pl.String, pl.Date)).columns
    assert_frame_equal(first.sort(keys), second.sort(keys), rel_tol=0, abs_tol=1e-9)


@pytest.fixture
def both(db):
    served.label(db).load_log(COUNTED, run="counted", count="impressions")
    db.load_log(expanded(COUNTED), run="expanded")
    return db


@pytest.mark.parametrize("by", [(), ("day", "surface"), ("segment",)])
@pytest.mark.parametrize("margins", [False, True])
def test_shares_clicks_and_margins_are_those_of_a_plain_loop_over_the_impressions(db, by, margins):
    assert served.label(db).load_log(COUNTED, run="served", count="impressions").total == TOTAL
    cuts = [cut for cut in by if cut != "segment"]
    found = db.measure("served", basis="law", by=cuts, per_segment="segment" in by, margins=margins)
    expected = served.figures(expanded(COUNTED).to_dicts(), by, of_all=True)
    served.assert_agree(found, expected, ["period" if cut == "day" else cut for cut in by])
    assert db.con.sql("select count(*), sum(impressions) from served_impressions").fetchall() == [
        (300, TOTAL)
    ]


def test_the_views_and_the_history_agree_before_and_after_pruning(both):
    def assert_views_agree(*views):
        for view in views:
            rows = both.frame(f"from {view} where scheme = 'eu'")
            assert_same(rows.filter(run="counted"), rows.filter(run="expanded"))

    assert_views_agree("disparity_by_day", "disparity_by_segment", "disparity_history")
    both.prune(older_than=2)
    assert_views_agree("disparity", "disparity_history")
    left = COUNTED.filter(pl.col("timestamp") >= TODAY - timedelta(days=2))["impressions"].sum()
    assert both.runs()["rows"].to_list() == [left, left]


@pytest.mark.parametrize("options", [{}, {"per_segment": True}, {"segment": "south"}])
def test_the_gate_counts_impressions_and_users(both, options):
    counted, plain = (
        both.gate(run, basis="law", tolerance=0, max_unlabelled=1, **options)
        for run in ("counted", "expanded")
    )
    assert str(counted).replace("counted", "expanded") == str(plain)
    rows = expanded(COUNTED).to_dicts()
    checked = [row for row in rows if options.get("segment") in (None, served.CUTS["segment"](row))]
    assert counted.impressions == len(checked)
    assert counted.users == len({row["user_id"] for row in checked} - {None})


def test_the_report_opens_alike(both, tmp_path):
    counted, plain = (
        " ".join(both.report(run, basis="law", out=tmp_path / f"{run}.html").opening)
        for run in ("counted", "expanded")
    )
    assert f"{TOTAL:,} impressions" in counted
    assert counted.replace("counted", "expanded") == plain


def test_make_up_sees_the_same_debt(db):
    log = COUNTED.drop("user_id", "request_id", "segment").with_columns(pl.col("item_id") % 4 + 1)
    stock(db).load_log(log, run="counted")
    db.load_log(expanded(log), run="expanded")
    db.load_targets(
        pl.DataFrame({"group_name": ["rest"], "min_share": [0.6]}), scheme="majority", basis="law"
    )
    counted, plain = (
        db.rerank("plain", basis="law", make_up=run, remaining=20_000, dry_run=True)
        for run in ("counted", "expanded")
    )
    assert f"{TOTAL:,} impressions" in str(counted)
    assert str(counted).replace("counted", "expanded") == str(plain)


def test_a_log_without_ids_has_its_counts_found_and_no_margins(db):
    # Item 13 is French, and item 11 American.
    log = SMALL.with_columns(item_id=pl.Series([13, 11, 11]), clicks=pl.Series([3, 1, 0]))
    loaded = served.label(db).load_log(log, run="served")
    assert (loaded.rows, loaded.total) == (100, 100)
    europe = db.measure("served", basis="law", margins=True).filter(group_name="EU")
    assert europe.select("visibility", "click_share", "visibility_margin").row(0) == (30 / 100, 3 / 4, None)


@pytest.mark.parametrize("name", ["Impressions", "count", "n_impressions", "count_star()"])
def test_beside_ids_a_count_is_refused_until_the_user_says_what_it_is(db, name):
    log = SMALL.rename({"impressions": name}).with_columns(user_id=7)
    with pytest.raises(GeofairError, check=says(r'such as "30".*--count ".*--count none')):
        db.load_log(log, run="served")
    assert db.load_log(log, run="as counts", count=name).total == 100
    assert db.load_log(log, run="as rows", count="none").total == 3
    assert db.load_log(log.drop("user_id"), run="found").total == 100
    assert db.load_log(log.with_columns(pl.lit(1).alias(name)), run="all ones").total == 3


def test_a_vague_name_is_neither_used_nor_passed_over(db):
    with pytest.raises(GeofairError, check=says('--count "views"')):
        db.load_log(SMALL.rename({"impressions": "views"}), run="served")


def test_clicks_count_only_beside_counts(db):
    log = SMALL.with_columns(clicks=500)
    assert "Did not use 2 columns" in str(db.load_log(log, run="rows", count="none"))
    db.load_log(SMALL.with_columns(taps=pl.lit("12")), run="named", clicked="taps")
    clicks = "select run, sum(clicks) from served_impressions group by run order by run"
    assert db.con.sql(clicks).fetchall() == [("named", 36), ("rows", None)]


def test_a_count_of_zero_fills_no_day(db):
    nothing = SMALL.head(1).with_columns(date=pl.lit("2026-05-09"), impressions=pl.lit(0, pl.Int64))
    loaded = db.load_log(pl.concat([SMALL, nothing]), run="served")
    assert str(loaded.last_day) == "2026-05-04"
    assert "Left out, as a count of 0: 1 row." in loaded.notes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"impressions": pl.Series([1, -2, 3])}, "whole number from 0.*has -2"),
        ({"impressions": pl.Series([1.0, 2.5, 3.0])}, "has 2.5"),
        ({"impressions": pl.Series([1, None, 3])}, "count .* is empty"),
        ({"impressions": pl.Series([1, 10**15, 3])}, "has 1e\\+15"),
        ({"impressions": 0}, "No row .* a count of 0"),
        ({"clicked": True}, 'clicks must be numbers too.*"true"'),
        ({"clicks": 0.5}, "count of clicks"),
    ],
)
def test_a_count_that_is_none_is_refused(db, change, message):
    with pytest.raises(GeofairError, check=says(message)):
        db.load_log(SMALL.with_columns(**change), run="served")


def test_counted_rows_add_up_in_a_batch_and_overlap_across_batches(db, tmp_path):
    for part in "ab":
        pl.concat([SMALL, SMALL]).write_csv(tmp_path / f"{part}.csv")
    assert db.load_log(tmp_path, run="served").total == 400
    assert db.load_log(tmp_path, run="served", append=True).skipped
    grown = SMALL.with_columns(pl.col("impressions") * 5)
    one_by_one = SMALL.drop("impressions").with_columns(date=pl.lit("2026-05-04 10:11:12"), user_id=7)
    for source in (grown, one_by_one):
        for overlap in (None, "merge"):
            with pytest.raises(
                GeofairError, check=says("cannot be merged.*--overlap replace.*--overlap keep")
            ):
                db.load_log(source, run="served", append=True, overlap=overlap)
    assert db.load_log(grown, run="served", append=True, overlap="replace").total == 500
    assert db.load_log(SMALL, run="served", append=True, overlap="keep").total == 600
    assert db.load_log(SMALL.with_columns(position=3), run="served", append=True).total == 700


def test_a_log_of_0_2_is_read_in_place_and_takes_counted_rows(tmp_path):
    with geofair_db.connect(unpacked(2, tmp_path)) as db:
        with db._store.reading():
            copies = "select table_name from duckdb_tables() where temporary and estimated_size > 0"
            assert db._store.rows(copies) == []
            before = db._store.frame(f"from {db._store.ns}.served_impressions")
        assert before["impressions"].to_list() == [1] * db.runs().filter(run="served")["rows"].item()
        again = before.drop("run", "day", "clicks", "clicked", "request_id", "segment")
        assert db.load_log(again, run="served", append=True).skipped
        loaded = db.load_log(SMALL.with_columns(item_id=1), run="served", append=True)
        assert loaded.total == before.height + 100
