"""However a log is cut into exports, each impression counts once, and the history follows."""

from collections import Counter
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db import GeofairError
from geofair_db.ingest.logs import slices
from geofair_db.store import history
from tests import served
from tests.refusals import says

START = datetime(2026, 3, 1)
HISTORY = """
    select run_date, segment, visibility, exposure from disparity_history
    where run = 'served' and basis = 'law' and group_name = 'EU'
"""


def requests(random, count=60, days=3):
    """Return lists of three, at least two seconds apart. Some rows are honestly there twice."""
    seconds = random.choice(np.arange(10, days * 86_400, 4), count, replace=False)
    rows = [
        {
            "request": number,
            "timestamp": START + timedelta(seconds=int(second) + fraction),
            "user_id": 100 + number % 34,
            "item_id": int(random.integers(10, 16)),
            "rank": rank,
            "surface": ["home", "search"][number % 2],
        }
        for number, (second, fraction) in enumerate(zip(seconds, random.random(count), strict=True))
        for rank in (1, 2, 3)
    ]
    return pl.DataFrame(rows + rows[::17])


LOG = requests(np.random.default_rng(0)).sort("timestamp", "rank").drop("request")
DAY = pl.col("timestamp").dt.date()


def append(db, rows, overlap="merge", **options):
    return db.load_log(rows, run="served", append=True, overlap=overlap, **options)


def stored(db, *columns):
    return Counter(db.con.sql(f"select {', '.join(columns)} from served_impressions").fetchall())


def record_history(db):
    """Do what any change of labels does first."""
    with db._store.writing():
        history.record(db._store)


def assert_history(db, rows):
    expected = {}
    for by in (("day",), ("day", "segment")):
        dicts = rows.with_columns(segment=None, request_id=0).to_dicts()
        for (day, *segment, group), figure in served.figures(dicts, by, of_all=True).items():
            if group == "EU":
                expected[day, *(segment or [None])] = pytest.approx(
                    (figure["visibility"], figure["exposure"])
                )
    found = db._store.rows(HISTORY)
    assert len(found) == len(expected)
    assert {(day, segment): tuple(shares) for day, segment, *shares in found} == expected


def exported(random, rows, *, rounds):
    """Return rows as one export has them: in some precision, with some user ids, and in any order."""
    unit = random.choice(["1us", "1ms", "1s"])
    time = pl.col("timestamp").dt.round(unit) if rounds else pl.col("timestamp").dt.truncate(unit)
    lost = random.choice(60, random.choice([0, 0, 30, 60]), replace=False).tolist()
    rows = rows.with_columns(time, user_id=pl.when(~pl.col("request").is_in(lost)).then("user_id"))
    return rows.sample(fraction=1, shuffle=True, seed=0)


def cut(random, log, folder, *, rounds):
    """Return a source, the rows in it, and a rule for overlaps."""
    kind = random.choice(["stretch", "scattered", "day", "rerun", "folder"])
    if kind in ("day", "rerun"):
        pieces = [log.filter((START + timedelta(days=int(random.integers(3)))).date() == DAY)]
    elif kind == "scattered":
        pieces = [log.filter(pl.col("request").is_in(random.choice(60, 20).tolist()))]
    else:
        starts = [
            START + timedelta(hours=int(hour))
            for hour in random.integers(0, 56, 3 if kind == "folder" else 1)
        ]
        pieces = [log.filter(pl.col("timestamp").is_between(s, s + timedelta(hours=16))) for s in starts]
    pieces = [exported(random, piece, rounds=rounds) for piece in pieces]
    overlap = "replace" if kind == "rerun" else random.choice(["merge", "merge", "merge", None])
    if kind != "folder":
        source = pieces[0].drop("request")
        return source if source["user_id"].count() else source.drop("user_id"), pieces[0], overlap
    folder.mkdir()
    for number, piece in enumerate(pieces):
        piece.drop("request").write_parquet(folder / f"{number}.parquet")
    return folder, pl.concat(pieces), overlap


@pytest.mark.parametrize("seed", range(8))
def test_any_cut_gives_the_totals_and_history_of_one_clean_load(db, seed, tmp_path, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_ROWS", [100, 10_000][seed % 2])
    random = np.random.default_rng(seed)
    log = requests(random)
    served.label(db)
    # For each request that the log should hold, whether any export has named its user.
    has_user = {}
    cuts = [cut(random, log, tmp_path / str(number), rounds=seed % 4 == 3) for number in range(6)]
    refusals = 0
    for source, rows, overlap in [*cuts, cuts[random.integers(6)]]:
        try:
            append(db, source, overlap)
        except GeofairError as error:
            assert overlap is None and "--overlap merge" in error.message
            refusals += 1
        else:
            for request in rows["request"] if overlap == "replace" else ():
                has_user.pop(request, None)
            for request, user in rows.select("request", "user_id").rows():
                has_user[request] = has_user.get(request, False) or user is not None
        named = [request for request in has_user if has_user[request]]
        clean = log.filter(pl.col("request").is_in(list(has_user)))
        clean = clean.with_columns(user_id=pl.when(pl.col("request").is_in(named)).then("user_id"))
        assert stored(db, "user_id", "item_id", "rank") == Counter(clean["user_id", "item_id", "rank"].rows())
        assert db.runs()["rows"].sum() == clean.height
        record_history(db)
    assert_history(db, clean)
    assert refusals <= 3


@pytest.mark.parametrize("unit", ["1us", "1s"], ids=["slices of time", "slices of items"])
def test_slices_part_no_pair(db, unit, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_ROWS", 40)
    append(db, LOG[:150])
    assert append(db, LOG.with_columns(pl.col("timestamp").dt.round(unit))).total == LOG.height
    assert stored(db, "user_id", "item_id", "rank") == Counter(LOG["user_id", "item_id", "rank"].rows())


@pytest.mark.parametrize("slice_rows", [40, 10_000])
@pytest.mark.parametrize("coarse_first", [False, True])
@pytest.mark.parametrize("unit", ["1ms", "1s", "1m"])
@pytest.mark.parametrize("coarsen", ["round", "truncate"])
def test_coarser_times_find_their_match_even_across_midnight(
    db, coarsen, unit, coarse_first, slice_rows, monkeypatch
):
    monkeypatch.setattr(slices, "SLICE_ROWS", slice_rows)
    # The first two midnights have an impression on both sides, and the last one ends the log.
    moments = [(1, -100), (1, 100), (2, -100), (2, 100), (3, -100)]
    times = [START + timedelta(days=day, microseconds=offset) for day, offset in moments]
    fine = pl.concat([LOG, LOG[[0] * 5].with_columns(timestamp=pl.Series(times))])
    coarse = fine.with_columns(getattr(pl.col("timestamp").dt, coarsen)(unit))
    first, second = (coarse, fine) if coarse_first else (fine, coarse)
    append(db, first)
    assert append(db, second).total == fine.height
    assert stored(db, "timestamp", "user_id", "item_id") == Counter(
        fine["timestamp", "user_id", "item_id"].rows()
    )
    assert db._store.value('select max("day") from geofair_batches') == date(2026, 3, 3)


def test_among_rows_of_one_second_each_finds_its_own_partner(db):
    """Four users see the same item at the same rank within a second."""
    times = [START + timedelta(hours=1, microseconds=200_003 * n) for n in range(1, 5)]
    whole = pl.DataFrame({"timestamp": times, "user_id": [1, 2, 3, 4], "item_id": 10, "rank": 1})
    in_seconds = whole.with_columns(pl.col("timestamp").dt.truncate("1s"))
    append(db, whole[:3].with_columns(user_id=pl.Series([None, 2, None])))
    assert append(db, in_seconds.reverse()).rows == 1
    assert append(db, whole).rows == 0
    assert sorted(stored(db, "timestamp", "user_id").elements()) == whole["timestamp", "user_id"].rows()


def test_rows_that_differ_in_a_filled_column_or_a_microsecond_are_other_impressions(db):
    append(db, LOG)
    assert append(db, LOG.with_columns(pl.col("user_id") + 50), None).rows == LOG.height
    assert (
        append(db, LOG.with_columns(pl.col("timestamp") + timedelta(microseconds=1)), None).rows == LOG.height
    )


def test_nanoseconds_are_the_same_moments_as_numbers_and_as_times(db):
    nanoseconds = LOG.with_columns(pl.col("timestamp").dt.epoch("ns") + 700)
    append(db, nanoseconds)
    assert append(db, nanoseconds.cast({"timestamp": pl.Datetime("ns")}), None).skipped


def test_a_spreadsheet_that_dropped_the_seconds_still_merges(db):
    append(db, LOG[:120])
    assert append(db, LOG.with_columns(pl.col("timestamp").dt.truncate("1m"))).total == LOG.height


def test_dates_and_exact_times_overlap_but_cannot_be_merged(db):
    append(db, LOG[:120])
    for overlap in (None, "merge"):
        with pytest.raises(GeofairError, check=says("already holds 120 .*only a date")):
            append(db, LOG.with_columns(DAY), overlap)
    assert append(db, LOG.with_columns(DAY), "replace").total == LOG.height


def test_files_with_exact_times_that_overlap_are_refused_and_those_with_dates_add_up(db, tmp_path):
    def folder(name, *parts):
        (tmp_path / name).mkdir()
        for number, part in enumerate(parts):
            part.write_csv(tmp_path / name / f"part-{number}.csv")
        return tmp_path / name

    distinct = LOG.unique(maintain_order=True)
    dealt = folder("dealt", distinct.gather_every(2), distinct.gather_every(2, 1))
    assert db.load_log(dealt, run="dealt", first_rank=1).total == 180
    exact = folder("exact", distinct[:30], distinct[30:120], distinct[90:])
    with pytest.raises(GeofairError, check=says("file holds 30 impressions.*part-1.csv.*part-2.csv")):
        db.load_log(exact, run="exact")
    assert db.load_log(exact, run="merged", overlap="merge").total == 180
    assert db.load_log(exact, run="kept", overlap="keep").total == 210
    with pytest.raises(GeofairError, match="join the files into one"):
        db.load_log(exact, run="merged", append=True, overlap="replace")
    as_one = folder("joined", pl.concat([distinct[:120], distinct[90:]]))
    assert db.load_log(as_one, run="merged", append=True, overlap="replace").total == 210
    limited = db.load_log(dealt, run="queried", query="from source limit 100", first_rank=1)
    assert limited.total == 100 and "read 2 files as one" in str(limited)
    dated = folder("dated", *[distinct.with_columns(DAY)] * 2)
    assert db.load_log(dated, run="dated").total == 360
    assert db.load_log(dated, run="dated once", overlap="merge").total == 180


def test_a_merge_in_a_file_changes_rows_of_its_own_load_too(tmp_path):
    (tmp_path / "parts").mkdir()
    rows = LOG.with_columns(clicked=False)
    rows.write_csv(tmp_path / "parts" / "0.csv")
    rows.with_columns(clicked=pl.col("rank") == 1, user_id=None).write_csv(tmp_path / "parts" / "1.csv")
    with geofair_db.connect(tmp_path / "log.duckdb") as db:
        append(db, tmp_path / "parts")
    with geofair_db.connect(tmp_path / "log.duckdb") as db:
        assert stored(db, "user_id", "clicked") == Counter(LOG.select("user_id", pl.col("rank") == 1).rows())


def test_a_rerun_replaces_its_days_and_prints_them(db):
    second, third = date(2026, 3, 2), date(2026, 3, 3)
    append(
        served.label(db),
        LOG.with_columns(rank=pl.when(second == DAY).then(pl.col("rank") * 3 - 2).otherwise("rank")),
    )
    record_history(db)
    rerun = LOG.filter(second == DAY).with_columns(item_id=pl.col("item_id") + 1)[1:]
    loaded = append(db, rerun, "replace")
    assert f"2026-03-02: {rerun.height + 1} impressions before, {rerun.height} after." in loaded.notes
    assert (loaded.total, loaded.k) == (LOG.height - 1, 3)
    assert_history(db, pl.concat([LOG.filter(second != DAY), rerun]))
    assert append(db, rerun, "replace").skipped

    with_stray_row = pl.concat([rerun, LOG.tail(1)])
    with pytest.raises(GeofairError, check=says("1 day would lose over a tenth.*--day 2026-03-03")):
        append(db, with_stray_row, "replace", day=second)
    assert db.runs()["rows"].item() == LOG.height - 1
    loaded = append(db, with_stray_row, "replace", day=["2026-03-03"])
    assert loaded.total == LOG.filter(third != DAY).height
    with pytest.raises(GeofairError, check=says("goes with --overlap replace")):
        append(db, rerun, "merge", day=second)


@pytest.mark.parametrize(("kept", "refused"), [(90, False), (89, True)])
def test_a_day_may_lose_a_tenth_and_no_more(db, kept, refused):
    day = pl.DataFrame({"date": ["2026-03-01"], "item_id": 10, "rank": 1})
    append(db, day.with_columns(impressions=100))
    if refused:
        with pytest.raises(GeofairError, match="89 would take the place of 100"):
            append(db, day.with_columns(impressions=kept), "replace")
    else:
        assert append(db, day.with_columns(impressions=kept), "replace").total == 90


@pytest.mark.parametrize("column", ["surface", "segment"])
@pytest.mark.parametrize(
    ("before", "rerun", "after"),
    [
        ({"a": 10, "b": 20, None: 5}, {"a": 11}, {"a": 11, "b": 20, None: 5}),
        ({"a": 10, "b": 20, None: 5}, {"a": 11, None: 6}, {"a": 11, "b": 20, None: 6}),
        ({"a": 10, "b": 20, None: 5}, {"a": 12, "b": 23}, {"a": 12, "b": 23}),
        ({None: 30}, {"a": 10, "b": 20}, {"a": 10, "b": 20}),
        ({"a": 10, "b": 20}, {None: 31}, {None: 31}),
    ],
    ids=["one of several", "and the unnamed", "gaps are filled in", "names arrive", "names go"],
)
def test_a_rerun_replaces_only_the_surfaces_and_segments_that_it_has(db, column, before, rerun, after):
    def day(counts):
        rows = {"date": "2026-03-01", "item_id": 10, "rank": 1, "impressions": list(counts.values())}
        return pl.DataFrame(rows | {column: pl.Series(list(counts), dtype=pl.String)})

    append(db, day(before))
    append(db, day(rerun), "replace")
    assert dict(stored(db, column, "impressions").keys()) == after


def test_late_rows_are_measured_again_whatever_a_wrong_clock_says(db):
    wrong_clock = LOG.head(1).with_columns(timestamp=datetime(2131, 1, 1, 0, 0, 7))
    is_late = pl.col("item_id") == 13
    append(served.label(db), pl.concat([LOG.filter(~is_late), wrong_clock]))
    record_history(db)
    append(db, LOG.filter(is_late), None, first_rank=1)
    whole = pl.concat([LOG, wrong_clock])
    assert_history(db, whole)
    # A load that brings nothing new leaves each day as it was measured, by the labels of that time.
    db.load_groups(pl.DataFrame({"group_name": ["EU"], "country": ["JP"]}), scheme="eu", replace=True)
    assert append(db, LOG[:100]).rows == 0
    assert_history(db, whole)
    assert db.prune(older_than=0).days == {"served": 3}
    assert_history(db, whole)


def test_a_query_does_not_hide_an_overlap_between_files(db, tmp_path):
    def load(times, **options):
        """Two files of three rows, of which the last of one is the first of the other."""
        rows = pl.DataFrame({"timestamp": times, "item_id": [1, 1, 2, 3, 4], "rank": 1, "event": "view"})
        rows[:3].write_csv(tmp_path / "a.csv")
        rows[2:].write_csv(tmp_path / "b.csv")
        # The window looks across the files, so the query cannot be run on each alone.
        query = "select *, count(*) over () as seen from source where event = 'view'"
        return db.load_log(tmp_path, run="served", query=query, replace=True, **options).total

    exact = [f"2026-03-01 12:00:0{second}" for second in (1, 1, 2, 3, 4)]
    for overlap in (None, "merge", "replace"):
        with pytest.raises(GeofairError, match="More than one file holds 1 row of this source"):
            load(exact, overlap=overlap)
    assert load(exact, overlap="keep") == 6
    assert load(["2026-03-01"] * 5) == 6


def test_files_are_compared_under_a_query_as_they_are_without_one(db, tmp_path):
    """The second export has coarser times, no users and a column of its own. The third has only clicks."""
    events = LOG.with_columns(event=pl.lit("view"))
    in_seconds = events.with_columns(pl.col("timestamp").dt.truncate("1s"), exported_by=pl.lit("b"))
    events[:120].write_csv(tmp_path / "a.csv")
    in_seconds[90:].drop("user_id").write_csv(tmp_path / "b.csv")
    events.with_columns(event=pl.lit("click")).write_csv(tmp_path / "c.csv")
    query = "select * from source where event = 'view' -- No clicks."
    with pytest.raises(GeofairError, check=says("file holds 30 impressions.*a.csv.*b.csv")):
        append(db, tmp_path, None, query=query)
    merged = append(db, tmp_path, query=query)
    assert merged.total == LOG.height and str(merged).count("The query read") == 1
    assert stored(db, "item_id", "rank") == Counter(LOG["item_id", "rank"].rows())
    assert db.load_log(tmp_path, run="all", query=query, overlap="keep").total == LOG.height + 30
