"""Logs as people export them: each loads rightly, or is refused with a way out that works."""

import json
from datetime import datetime

import polars as pl
import pytest

from geofair_db import GeofairError
from geofair_db.ingest.columns.times import TimeReader
from tests.ingest.advice import queries_in
from tests.refusals import says

EVENTS = """ts,Event Name,user,item,pos
2026-05-04 08:00:00,cart,zoé,21,
2026-05-04 08:00:01,Item Impression,zoé,21,1
2026-05-04 08:00:01,Item Impression,zoé,22,2
"""


@pytest.fixture(
    params=[(",", "utf-8", "\n"), (";", "cp1252", "\r\n"), ("\t", "utf-16", "\r\n")],
    ids=["plain", "semicolons in cp1252", "tabs in UTF-16"],
)
def saved(request, tmp_path):
    separator, encoding, line_end = request.param

    def save(text):
        (tmp_path / "log.csv").write_text(text.replace(",", separator), encoding, newline=line_end)
        return tmp_path / "log.csv"

    return save


def rows(db, columns, run="served"):
    return db.con.sql(f"select {columns} from served_impressions where run = '{run}' order by all").fetchall()


def refusal(db, source, **options):
    with pytest.raises(GeofairError) as raised:
        db.load_log(source, run="served", **options)
    return raised.value


def test_counts_and_clicks(db, saved):
    db.load_log(
        saved("Day,Item,Position,Impressions,Clicks\n2026-05-04,21,1,700,7\n2026-05-04,22,1,3,\n"),
        run="served",
    )
    assert rows(db, "item_id, impressions, clicks, clicked") == [(21, 700, 7, True), (22, 3, None, None)]


def test_several_types_of_event_are_refused_with_a_query_for_either_reading(db, saved):
    error = refusal(db, saved(EVENTS))
    assert 'Column "Event Name"' in error.message
    only_impressions, every_row = queries_in(error)
    db.load_log(saved(EVENTS), run="served", query=only_impressions)
    assert rows(db, "user_id, item_id, rank") == [("zoé", 21, 1), ("zoé", 22, 2)]
    assert db.load_log(saved(EVENTS.replace("21,\n", "21,1\n")), run="all", query=every_row).total == 3


def test_types_of_event_are_noticed_across_files_and_types_of_item_are_not(db, tmp_path):
    row = pl.DataFrame({"timestamp": ["2026-05-04"], "item_id": 21, "rank": 1})
    for kind in ("view", "click"):
        row.with_columns(type=pl.lit(kind)).write_csv(tmp_path / f"{kind}.csv")
    assert '("click", "view")' in refusal(db, tmp_path).message
    films = pl.concat(
        [row.with_columns(type=pl.lit(kind), event=pl.lit(kind[0] + "iew")) for kind in ("vod", "Video")]
    )
    assert 'Did not use 2 columns: "type", "event"' in str(db.load_log(films, run="served"))


@pytest.mark.parametrize("layout", ["objects", "ids", "text", "numbered", "frame"])
def test_a_list_in_a_row_is_ranked_by_its_order(db, tmp_path, layout):
    times, lists = ["2026-05-04T08:00:00Z", "2026-05-04T09:00:00Z"], [[23, 21], [22]]
    source, options = tmp_path / "log.csv", {}
    if layout in ("objects", "ids"):
        source = tmp_path / "log.jsonl"
        shown = [[{"id": str(item)} if layout == "objects" else item for item in items] for items in lists]
        lines = [
            json.dumps({"timestamp": time, "items": items}) for time, items in zip(times, shown, strict=True)
        ]
        source.write_text("\n".join(lines))
    elif layout == "text":
        source.write_text(f"timestamp,item_ids\n{times[0]},23 21\n{times[1]},22\n")
        options = {"item_separator": "space"}
    elif layout == "numbered":
        source.write_text(f"timestamp,item_1,item_2\n{times[0]},23,21\n{times[1]},22,\n")
    else:
        source = pl.DataFrame({"timestamp": times, "recommendations": lists})
    # The log's own positions count from 0, which says nothing about a list's order.
    db.load_log(pl.DataFrame({"timestamp": ["2026-05-03"], "item_id": 20, "position": 0}), run="served")
    db.load_log(source, run="served", append=True, **options)
    assert rows(db, "hour(timestamp), rank, item_id") == [(0, 1, 20), (8, 1, 23), (8, 2, 21), (9, 1, 22)]


def test_a_list_of_objects_keeps_its_own_positions_and_clicks(db):
    shown = [
        {"item_id": 21, "position": 0, "clicked": False},
        {"item_id": 22, "position": 4, "clicked": True},
    ]
    log = pl.DataFrame(
        {"timestamp": "2026-05-04", "request_id": [1, 2], "user_id": None, "items": [shown, []]}
    )
    assert "Passed over 1 empty list" in str(db.load_log(log, run="served"))
    assert rows(db, "request_id, item_id, rank, clicked") == [(1, 21, 1, False), (1, 22, 5, True)]


def test_nested_fields_are_read_when_named_and_left_shut_beside_plain_columns(db):
    context = [{"timestamp": "2020-01-01", "thing": {"sku": 21}, "at": 2}]
    log = pl.DataFrame({"timestamp": "2026-05-04", "context": context})
    db.load_log(log.with_columns(item_id=5, rank=1), run="plain")
    assert rows(db, "year(day), item_id", "plain") == [(2026, 5)]
    db.load_log(log, run="served", item="context.thing.sku", rank="context.at", timestamp=1)
    assert rows(db, "year(day), item_id, rank") == [(2026, 21, 2)]


def test_items_with_their_clicks_in_one_cell_point_to_the_recipe(db, saved):
    log = saved("user,time,impressions\nU1,2026-05-04 08:00,N21-0 N22-1\nU2,2026-05-04 09:00,N23-1 N21-0\n")
    assert "docs/recipes.md" in refusal(db, log, item="impressions").message


def test_a_log_without_positions_gets_the_query_that_adds_one(db, saved):
    log = saved("timestamp,item_id\n2026-05-04 08:00,21\n2026-05-04 08:01,22\n")
    (query,) = queries_in(refusal(db, log))
    db.load_log(log, run="served", query=query)
    assert rows(db, "item_id, rank") == [(21, 1), (22, 1)]


@pytest.mark.parametrize(
    ("cell", "date_format"),
    [
        ("2026-06-01T01:00+02:00", None),
        ("2026-05-31 18:00-05", None),
        ("2026-06-01 01:00:00 +0200", None),
        ("2026-05-31T23:00Z", None),
        ("2026-05-31 23:00:00 UTC", "%Y-%m-%d %H:%M:%S %Z"),
        ("Sun May 31 23:00:00 GMT 2026", "%a %b %d %H:%M:%S %Z %Y"),
        ("2026-06-01 02:00:00 +03", "%Y-%m-%d %H:%M:%S %Z"),
        ("2026053123", "%Y%m%d%H"),
        ("31.05.2026 11 PM", "%d.%m.%Y %I %p"),
        ("1780268400", None),
    ],
)
def test_each_of_these_is_an_hour_before_june(db, cell, date_format):
    log = pl.DataFrame({"timestamp": [cell], "item_id": 21, "rank": 1})
    db.load_log(log, run="served", date_format=date_format)
    assert rows(db, "timestamp") == [(datetime(2026, 5, 31, 23),)]


@pytest.mark.parametrize(
    ("cells", "date_format", "message"),
    [
        (
            ["2026-05-31 23:00:00 UTC", "2026-05-31 18:00:00 CDT"],
            "%Y-%m-%d %H:%M:%S %Z",
            "names its time zone in 1 row",
        ),
        (["2026-06-01 01:00:00 Europe/Paris"], None, "names its time zone"),
        (["2026053122", "2026053123"], None, '--date-format "%Y%m%d%H"'),
        (["1780268400", "2026053123"], None, "date with its hour.*data row 2"),
        (["202605312300"], None, "not a time from 1990"),
        (["2026-05-31", "2026-05-31", "1780268400000"], None, "not a date.* in 1 row .first: data row 3"),
        (["1780268400000", "2026-05-31", "1780268400000"], None, "not a number in 1 row .first: data row 2"),
    ],
)
def test_a_time_that_could_be_misread_is_refused_by_its_row(db, saved, cells, date_format, message):
    log = saved("timestamp,item_id,rank\n" + "".join(f"{cell},21,1\n" for cell in cells))
    with pytest.raises(GeofairError, check=says(message)):
        db.load_log(log, run="served", date_format=date_format)


def test_seconds_of_the_year_2034_are_seconds_unless_all_spell_an_hour(db):
    db.load_log(pl.DataFrame({"timestamp": [2026053123, 2026053177], "item_id": 21, "rank": 1}), run="served")
    assert rows(db, "distinct year(day)") == [(2034,)]


def test_the_times_of_ratings_keep_their_offset_too():
    reader = TimeReader(date_format="%Y-%m-%d %H:%M %Z")
    assert reader.read(pl.Series(["1970-01-01 02:00 +02:00", "1970-01-01 00:01 UTC"])).to_list() == [0, 60]
