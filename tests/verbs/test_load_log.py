"""Loading, appending to and pruning a log, and what the other verbs make of one."""

from datetime import UTC, date, datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import geofair_db
from geofair_db import GeofairError
from geofair_db.store.store import ArrowStream
from tests import served
from tests.refusals import says
from tests.shop import CANDIDATES, stock

LOG = served.generate(rows=400)
EU_BY_DAY = """
    select run_date, exposure from disparity_history
    where run = 'served' and basis = 'law' and group_name = 'EU' and segment is null order by run_date
"""


def stored(db):
    return db.frame("select * exclude (run, day, impressions, clicks) from served_impressions").cast(
        {"request_id": pl.Int64, "rank": pl.Int64}
    )


def assert_holds(db, rows):
    assert_frame_equal(stored(db), rows, check_row_order=False)
    assert db.runs().select("kind", "rows", "k", "users").rows() == [
        ("served", rows.height, rows["rank"].max(), None)
    ]


def test_equal_rows_all_count_but_an_equal_batch_is_skipped(db, tmp_path):
    first = pl.concat([LOG.head(200), LOG.head(5)])
    db.load_log(first, run="served", append=True)
    db.load_log(LOG.tail(200), run="served", append=True)
    first.reverse().write_csv(tmp_path / "again.csv")
    again = db.load_log(tmp_path / "again.csv", run="served", append=True)
    assert (again.skipped, again.rows, again.total) == (True, 0, 405)
    assert "an earlier batch has exactly these rows" in str(again)
    assert_holds(db, pl.concat([first, LOG.tail(200)]))


@pytest.mark.parametrize(
    "column", ["user_id", "request_id", "item_id", "rank", "surface", "clicked", "timestamp"]
)
def test_a_batch_that_differs_in_which_row_has_a_cell_is_a_new_one(db, column):
    batch = LOG.drop_nulls().unique(column, maintain_order=True).head(2)
    swapped = batch.with_columns(pl.col(column).reverse())
    db.load_log(batch, run="served")
    # A click alone does not make another impression.
    overlap = "keep" if column == "clicked" else None
    assert not db.load_log(swapped, run="served", append=True, overlap=overlap).skipped
    assert_holds(db, pl.concat([batch, swapped]))


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ((0, 250), (150, 410), 100),
        ((0, 250), (0, 410), 250),
        ((0, 410), (150, 250), 100),
        ((0, 7), (6, 410), 1),
    ],
    ids=["exports that overlap", "a file that grew", "a part again", "a cut between equal rows"],
)
def test_overlapping_batches_are_refused_and_merged_on_request(db, first, second, shared):
    # Ten impressions were honestly served twice, among them the ones at rows 6 and 7.
    whole = pl.concat([LOG, LOG.sort("timestamp").gather_every(40, 6)]).sort("timestamp")
    first, second = whole[slice(*first)], whole[slice(*second)]
    db.load_log(first, run="served")
    with pytest.raises(GeofairError, check=says(f"already holds {shared} impression.*--overlap merge")):
        db.load_log(second, run="served", append=True)
    assert_holds(db, first)
    for added in (410 - first.height, 0):
        assert db.load_log(second.reverse(), run="served", append=True, overlap="merge").rows == added
        assert_holds(db, whole)


def test_merging_keeps_repeats_late_rows_and_late_clicks_in_a_file(tmp_path):
    """Three items on three days, with no user, so that most rows are equal to others."""
    random = np.random.default_rng(0)
    whole = pl.DataFrame(
        {
            "timestamp": [datetime(2026, 3, day) for day in random.integers(1, 4, 90)],
            "item_id": random.integers(10, 13, 90),
            "rank": 1,
            "clicked": random.random(90) < 0.4,
        }
    )
    early = whole[:60].with_columns(pl.col("clicked") & pl.Series(random.random(60) < 0.5))
    with geofair_db.connect(tmp_path / "log.duckdb") as db:
        db.load_log(early, run="served")
        assert db.load_log(whole, run="served", append=True, overlap="merge").rows == 30
        assert db.load_log(whole[:9], run="served", append=True, overlap="keep").total == 99
        assert db.load_log(whole[:9], run="served", append=True, overlap="keep").skipped
    whole = pl.concat([whole, whole[:9]])
    with geofair_db.connect(tmp_path / "log.duckdb") as db:
        assert sorted(stored(db).select(whole.columns).rows()) == sorted(whole.rows())
        counts = db._store.rows("select sum(impressions), sum(clicks) from geofair_batches")
    assert counts == [(99, whole["clicked"].sum())]


def test_an_export_with_other_columns_is_still_seen_to_overlap(db):
    db.load_log(LOG[:300].drop("request_id", "clicked"), run="served")
    with pytest.raises(GeofairError, match="already holds 100 impressions"):
        db.load_log(LOG[200:].drop("surface"), run="served", append=True)


@pytest.mark.parametrize("form", ["s", "ms", "us", "ns", "text", "zoned"])
def test_times_are_read_in_utc_whatever_their_unit(db, form):
    log = LOG.with_columns(pl.col("timestamp").dt.truncate("1s"))
    zoned = pl.col("timestamp").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")
    forms = {"text": zoned.dt.strftime("%Y-%m-%dT%H:%M:%S%:z"), "zoned": zoned}
    db.load_log(
        log.with_columns(forms[form] if form in forms else pl.col("timestamp").dt.epoch(form)), run="served"
    )
    assert_holds(db, log)


def test_ids_that_turn_to_text_in_a_later_file_keep_every_row(db, tmp_path):
    ids = ("user_id", "request_id", "item_id")
    texts = LOG[100:200].with_columns(pl.format("x{}", column).alias(column) for column in ids)
    for number, part in enumerate([LOG[:100], texts, LOG[200:]]):
        part.write_csv(tmp_path / f"part-{number}.csv")
    db.load_log(tmp_path, run="served")
    expected = pl.concat([LOG[:100], texts, LOG[200:]], how="vertical_relaxed")
    found = db.frame("select * exclude (run, day, impressions, clicks) from served_impressions")
    assert_frame_equal(found, expected, check_row_order=False, check_dtypes=False)


def test_a_table_or_a_relation_of_the_same_file_is_a_source(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as con:
        con.from_arrow(ArrowStream(LOG)).create("impressions")
    with geofair_db.connect(tmp_path / "shop.duckdb") as db:
        db.load_log(table="impressions", run="served")
        assert db.load_log(db.con.sql("from served_impressions"), run="served", append=True).skipped
        assert_holds(db, LOG)


def test_positions_from_0_are_recognised_and_never_mixed_with_others(db):
    from_0 = LOG.with_columns(pl.col("rank") - 1)
    assert "count from 0" in str(db.load_log(from_0.head(100), run="served"))
    db.load_log(from_0[100:200], run="served", append=True)
    with pytest.raises(GeofairError, match="taken to count from 0, but 0 impressions"):
        db.load_log(LOG[200:300], run="served", append=True)
    db.load_log(LOG[200:300], run="served", append=True, first_rank=1)
    db.load_log(from_0[300:].filter(pl.col("rank") > 0), run="served", append=True, first_rank=0)
    assert_holds(db, pl.concat([LOG[:300], LOG[300:].filter(pl.col("rank") > 1)]))
    db.load_log(LOG, run="from_1")
    with pytest.raises(GeofairError, match="taken to count from 1"):
        db.load_log(from_0, run="from_1", append=True)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"rank": pl.col("rank") - (pl.col("surface") == "home").fill_null(False)}, {}, "--first-rank"),
        ({"rank": pl.when(pl.int_range(pl.len()) == 7).then(0).otherwise("rank")}, {}, "--first-rank"),
        ({"rank": pl.col("rank") - 1}, {"first_rank": 1}, "taken to count from 1"),
        ({"rank": pl.col("rank") - 2}, {}, "the log has -1"),
        ({"rank": pl.col("rank") / 2}, {}, "whole number"),
        ({"rank": pl.col("rank") * 100}, {}, "rank 1,200.*--k"),
        ({"rank": pl.col("rank") + 5}, {"k": 5}, "No row"),
        ({}, {"rank_weights": [3, 2, 1]}, "Pass --k 3"),
        ({"timestamp": pl.lit(20260301)}, {}, "20260301.*--date-format"),
        ({"clicked": pl.col("rank")}, {}, "--clicked"),
        ({}, {"overlap": "skip"}, "--overlap must be"),
        (
            {"surface": pl.col("timestamp").cast(pl.String), "rank": 1},
            {"append": True, "replace": True},
            "contradict",
        ),
        ({"item_id": pl.format("0{}", "item_id")}, {}, "--allow-mismatch"),
    ],
)
def test_a_log_that_could_be_misread_is_refused(db, change, options, message):
    served.label(db)
    with pytest.raises(GeofairError, check=says(message)):
        db.load_log(LOG.with_columns(**change), run="served", **options)
    assert db.runs().is_empty()


def test_every_batch_keeps_to_the_options_of_the_first(db):
    db.load_log(LOG.head(100), run="served", k=3, rank_weights="3,2,1")
    for options, message in [
        ({}, "Pass --append"),
        ({"k": 5}, '--k "3"'),
        ({"rank_weights": "log"}, '"3,2,1"'),
    ]:
        with pytest.raises(GeofairError, check=says(message)):
            db.load_log(LOG, run="served", append=bool(options), **options)
    assert "deeper than rank 3" in str(db.load_log(LOG[100:], run="served", append=True))
    assert_holds(db, LOG.filter(pl.col("rank") <= 3))


def test_names_take_the_spelling_that_the_file_knows(db):
    served.label(db).load_log(LOG.head(100), run="served")
    shouted = LOG[100:].with_columns(pl.col("surface", "segment").str.to_uppercase())
    db.load_log(shouted, run="served", append=True)
    assert_holds(db, LOG)


def test_segments_of_the_log_alone_can_have_targets(db):
    stock(db).load_log(LOG.with_columns(pl.col("item_id") % 4 + 1), run="served")
    floor = pl.DataFrame({"group_name": ["rest"], "min_share": [0.9], "segment": ["abroad"]})
    db.load_targets(floor, scheme="majority", basis="law")
    found = db.measure("served", basis="law", per_segment=True).filter(group_name="rest")
    assert dict(found.select("segment", "min_share").rows()) == {"abroad": 0.9, "north": 0, "unassigned": 0}
    with pytest.raises(GeofairError, match="load_segments"):
        db.rerank("plain", basis="law", per_segment=True, dry_run=True)


def by_day(rows):
    found = served.figures(rows.to_dicts(), ("day",), of_all=True)
    return {day: pytest.approx(figure["exposure"]) for (day, group), figure in found.items() if group == "EU"}


def test_past_days_stay_as_first_measured_and_the_last_one_fills_up(db, monkeypatch):
    cut = datetime(2026, 3, 1, 12)
    early, late = LOG.filter(pl.col("timestamp") < cut), LOG.filter(pl.col("timestamp") >= cut)
    served.label(db).load_log(early, run="served")
    first = by_day(early)
    db.load_groups(pl.DataFrame({"group_name": ["EU"], "country": ["JP"]}), scheme="eu", replace=True)
    assert dict(db._store.rows(EU_BY_DAY)) == first
    monkeypatch.setattr(served, "EUROPE", {"JP"})
    db.load_log(late, run="served", append=True)
    expected = by_day(LOG) | {day: figure for day, figure in first.items() if day < cut.date()}
    assert db._store.rows(EU_BY_DAY) == sorted(expected.items())
    today = db.measure("served", basis="law", by="day").filter(group_name="EU")
    assert dict(today.select("period", "exposure").rows()) == by_day(LOG)
    db.drop("served")
    assert db._store.rows(EU_BY_DAY) == sorted(expected.items())
    db.load_log(late, run="served")
    assert db._store.rows(EU_BY_DAY) == sorted((expected | by_day(late)).items())


def test_prune_drops_old_days_of_a_log_and_keeps_their_history(db):
    today = datetime.now(UTC).date()
    log = served.generate(rows=400, start=datetime.fromisoformat(str(today - timedelta(days=9))))
    served.label(db).load_log(log, run="served")
    assert (db.prune(keep=0).runs, db.prune(older_than=1e9).days) == ((), {})
    assert db.prune(older_than=4, match="other*").days == {}
    assert str(db.prune(older_than=4, dry_run=True)) == 'Would delete 0 runs, and 5 days of log "served".'
    assert_holds(db, log)
    db.prune(older_than=4)
    recent = log.filter(pl.col("timestamp").dt.date() >= today - timedelta(days=4))
    assert_holds(db, recent)
    assert dict(db._store.rows(EU_BY_DAY)) == by_day(log)
    again = db.load_log(log, run="served", append=True)
    assert again.skipped
    assert "pruned days" in str(again)
    with pytest.raises(GeofairError, match="were pruned"):
        db.measure("served", since=date(2020, 1, 1))
    assert db.prune(older_than=0).runs == ("served",)
    assert dict(db._store.rows(EU_BY_DAY)) == by_day(log)


def test_verbs_that_need_lists_refuse_a_log_and_the_others_go_on(db, tmp_path):
    stock(db).load_log(LOG.with_columns(pl.col("item_id") % 4 + 1, user_id=1), run="served")
    db.load_ratings(CANDIDATES.drop("score").head(3), part="test")
    for verb in (
        lambda: db.rerank("served", into="fair"),
        lambda: db.rerank("plain", into="fair", prices_from="served"),
        lambda: db.frontier("served"),
        lambda: db.export("served", tmp_path / "lists.csv"),
        lambda: db.prices("served"),
        lambda: db.sql("served", dialect="duckdb", disparity=True, lists="lists", countries="countries"),
    ):
        with pytest.raises(GeofairError, match="is a log of impressions"):
            verb()
    with pytest.raises(GeofairError, match="is not a log"):
        db.load_log(LOG, run="plain", append=True)
    with pytest.raises(GeofairError, match="is not a log"):
        db.measure("plain", by="day")
    assert "served" in db.report(out=tmp_path / "page.html", steps=0).cautions[0]
    assert dict(db.measure().select("run", "ndcg_withheld").unique().rows()) == {
        "plain": None,
        "served": "it is a log",
    }
