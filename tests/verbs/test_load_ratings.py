import random

import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from geofair_db.ingest import ordering
from geofair_db.ingest import table as held
from geofair_db.ingest.formats import frames
from tests.refusals import says


def frame(rows, *columns):
    return pl.DataFrame(rows, schema=["user_id", "item_id", *columns], orient="row")


def split_id(db):
    return db._store.value("select split_id from geofair_settings")


@pytest.mark.parametrize("timed", [True, False])
def test_the_latest_rating_of_each_pair_counts_and_the_repeats_stay(db, timed, monkeypatch):
    monkeypatch.setattr(frames, "BLOCK_ROWS", 70)
    monkeypatch.setattr(held, "MEMORY_BYTES", 3000)
    monkeypatch.setattr(ordering, "USER_BLOCK_ROWS", 30)
    monkeypatch.setattr(ordering, "PARTITION_ROWS", 40)
    chance = random.Random(0)
    rows = [(chance.randrange(20), chance.randrange(15), float(n), chance.randrange(4)) for n in range(500)]
    latest = {row[:2]: row[2] for row in (sorted(rows, key=lambda row: row[3]) if timed else rows)}
    source = frame(rows, "rating", "timestamp")
    loaded = db.load_ratings(source if timed else source.drop("timestamp"))
    assert sorted(db._store.rows("select user_id, item_id, rating from ratings")) == sorted(
        row[:3] for row in rows
    )
    counted = db._store.rows("select user_id, item_id, rating from ratings where is_latest order by all")
    assert counted == sorted((*pair, rating) for pair, rating in latest.items())
    assert (loaded.rows, loaded.users, loaded.items, loaded.repeats) == (500, 20, 15, 500 - len(latest))


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("1::7::5::978300760\n", (5, 978300760)),
        ("1\t7\t978300760\n", (None, 978300760)),
        ("1,7,1970-01-02,4\n", (4, 86400)),
        ("1 7\n1 7\n", (None, None)),
        ("user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t7\t3\t5\n", (3, 5)),
        ("userId,movieId,rating,timestamp\n1,7,3.5,5\n", (3.5, 5)),
        ("User-ID;ISBN;Book-Rating\n1;7;0\n", (0, None)),
    ],
)
def test_the_usual_layouts_need_no_options(db, tmp_path, text, row):
    (tmp_path / "ratings.dat").write_text(text)
    db.load_ratings(tmp_path / "ratings.dat")
    assert db._store.rows("select user_id, item_id, rating, timestamp from ratings where is_latest") == [
        (1, 7, *row)
    ]


def test_rows_without_an_opinion_are_marked(db):
    source = frame([(1, 1, 0), (1, 2, 8), (1, 3, None)], "rating")
    assert db.load_ratings(source, implicit_value=0).implicit == 2
    assert db._store.rows("select rating, is_implicit from ratings order by item_id") == [
        (0, True),
        (8, False),
        (None, True),
    ]
    with pytest.raises(InputError, match="no rating column"):
        db.load_ratings(source.drop("rating"), implicit_value=0, replace=True)


def test_each_part_is_loaded_and_replaced_on_its_own(db):
    db.load_ratings(frame([(1, 1), (1, 2)]), part="train")
    assert split_id(db) is None
    db.load_ratings(frame([(1, 3)]), part="test")
    first = split_id(db)
    with pytest.raises(InputError, match="1 test rating already"):
        db.load_ratings(frame([(1, 4)]), part="test")
    db.load_ratings(frame([(1, 4)]), part="test", replace=True)
    assert db._store.rows("select item_id, part from ratings order by 1") == [
        (1, "train"),
        (2, "train"),
        (4, "test"),
    ]
    assert None is not first != split_id(db)
    db.load_ratings(frame([(1, 4)]), replace=True)
    assert db._store.rows("select item_id, part from ratings") == [(4, "train")] and split_id(db) is None


def test_a_pair_on_both_sides_is_refused(db):
    db.load_ratings(frame([(1, 1), (2, 5)]), part="test")
    with pytest.raises(InputError, match=r'share 1 user-item pair \(first: user "2", item "5"\)'):
        db.load_ratings(frame([(1, 2), (2, 5), (2, 5)]), part="train")
    with pytest.raises(InputError, match="share 1 user-item pair"):
        db.load_ratings(frame([(1, 2, "train"), (1, 2, "test")], "part"), replace=True)
    assert db._store.value("select count(*) from ratings") == 2


def test_a_column_of_parts_is_never_passed_over(db):
    source = frame([(1, 1, "Train"), (1, 2, "test"), (1, 3, "valid")], "split")
    for options, message in [({}, '"valid", which is neither'), ({"part": "train"}, '"test", although')]:
        with pytest.raises(InputError, check=says(message)):
            db.load_ratings(source, **options)
    db.load_ratings(source[:2])
    assert db._store.rows("select item_id, part from ratings order by 1") == [(1, "train"), (2, "test")]


def test_the_fingerprint_follows_the_pairs_alone(db):
    def fingerprint(rows):
        db.load_ratings(frame(rows, "part"), replace=True)
        return split_id(db)

    rows = [(1, 1, "train"), (2, 2, "train"), (1, 2, "test"), (2, 1, "test")]
    first = fingerprint(rows)
    others = [
        fingerprint([(1, 1, "test"), (2, 2, "test"), (1, 2, "train"), (2, 1, "train")]),
        fingerprint([*rows, (3, 1, "train")]),
        fingerprint([("a", "b", "test")]),
    ]
    assert len({first, *others}) == 4
    assert (
        fingerprint([*rows[::-1], rows[0]]) == first and db._store.value("select user_id from ratings") == "1"
    )


def test_the_command_takes_columns_and_the_relevance_threshold(geofair, tmp_path):
    (file := tmp_path / "r.csv").write_text("a,b,c,d\n02/01/1970,7,1,5\n02/01/1970,8,1,2\n")
    columns = ["--user", "c", "--item", "2", "--rating", "d", "--timestamp", "a", "--date-format", "%d/%m/%Y"]
    path = tmp_path / "db.duckdb"
    code, out, _ = geofair(
        "load-ratings", path, file, *columns, "--part", "test", "--min-relevant-rating", "4"
    )
    assert code == 0 and "2 ratings" in out and "1 user and 2 items" in out
    with geofair_db.connect(path) as db:
        assert db.con.execute("from geofair_relevant").fetchall() == [(1, 7)]
        assert db._store.value("select max(timestamp) from ratings") == 86400


def test_figures_are_kept_before_the_ratings_behind_them_are_replaced(db):
    db.load_countries(pl.DataFrame({"item_id": [1, 2, 3], "country": ["US", "US", "FR"]}))
    db.load_ratings(frame([(1, 1), (1, 3)]))
    db.load_candidates(frame([(1, 2, 1.0)], "score"), run="a")
    db.load_ratings(frame([(1, 1)]), replace=True)
    query = "select min_share from disparity_history where basis = 'ratings' and group_name = 'FR'"
    assert db._store.rows(query) == [(0.5,)]


def test_wholly_empty_columns_count_as_absent_unless_named(db):
    db.load_ratings(frame([(1, 2), (1, 3)]))
    assert "timestamp" not in db.load_ratings(table="ratings", replace=True).read
    stored = db._store.rows('select item_id, rating, "timestamp", is_implicit from ratings order by all')
    assert stored == [(2, None, None, True), (3, None, None, True)]
    with pytest.raises(InputError, match="is empty"):
        db.load_ratings(table="ratings", timestamp="timestamp", replace=True)


NOON = 1_615_723_200 * 10**9
NANOSECONDS = {
    "integers": pl.col("ns"),
    "before 1970": pl.col("ns") - 2 * NOON,
    "text": pl.col("ns").cast(pl.String),
    "seconds": pl.col("ns").cast(pl.String).str.replace(r"(\d{9})$", ".${1}"),
    "times": pl.col("ns").cast(pl.Datetime("ns", "UTC")),
    "dates": pl.col("ns").cast(pl.Datetime("ns")).dt.to_string("%Y-%m-%dT%H:%M:%S%.9fZ"),
}


@pytest.mark.parametrize("form", NANOSECONDS)
def test_times_too_close_for_a_float_keep_their_order(db, form):
    chance = random.Random(form)
    rows = [
        (n % 3, chance.randrange(12), float(n), NOON + chance.randrange(-600, 600, 20)) for n in range(90)
    ]
    db.load_ratings(frame(rows, "rating", "ns").select(pl.exclude("ns"), timestamp=NANOSECONDS[form]))
    latest = {row[:2]: row[2] for row in sorted(rows, key=lambda row: row[3])}
    assert {rating for (rating,) in db._store.rows("select rating from ratings where is_latest")} == set(
        latest.values()
    )
    # A split by time sees only the stored times.
    places = "select dense_rank() over (partition by user_id order by timestamp) from ratings order by rating"
    assert db._store.rows(places) == [
        (len({other[3] for other in rows if other[0] == user and other[3] <= ns}),) for user, _, _, ns in rows
    ]
    unit, zero = 1 if form in ("integers", "before 1970", "text") else 1e-9, -NOON if "1970" in form else NOON
    assert db._store.rows("select min(timestamp), max(timestamp) from ratings") == [
        pytest.approx((zero * unit, zero * unit), abs=10_000 * unit, rel=0)
    ]
