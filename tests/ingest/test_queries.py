"""A query sees every row and column of any source, and a mistake in it changes nothing."""

import json
import random

import duckdb
import polars as pl
import pytest

from geofair_db import InputError
from geofair_db.ingest import item_role, user_role
from geofair_db.ingest.columns.layouts import ratings_layout
from geofair_db.ingest.formats import frames
from tests.ingest.advice import queries_in
from tests.ingest.forms import FORMS
from tests.refusals import says

HEADER = ["user", "item", "kind"]
KEEP_VIEWS = "select item, user from source where kind = 'view'"


def events(seed):
    chance = random.Random(seed)
    rows = [[chance.randrange(9), f"é{n:03}", chance.choice(["view", "click"])] for n in range(30)]
    return rows, [(user, item) for user, item, kind in rows if kind == "view"]


@pytest.mark.parametrize("form", FORMS)
def test_a_filter_keeps_the_same_rows_in_every_form(read, form):
    rows, views = events(form)
    query = KEEP_VIEWS
    if form == "no header":
        query = "select column1, column2 from source where column3 = 'view'"
    elif form == "recbole":
        query = "select * from source where \"kind:token\" = 'view'"
    assert read(FORMS[form](HEADER, rows), query=query) == views


def test_a_filter_keeps_the_same_rows_of_every_frame_in_their_order(read, monkeypatch):
    import pandas

    monkeypatch.setattr(frames, "BLOCK_ROWS", 2)
    rows, views = events(0)
    frame = pl.DataFrame(rows, schema=HEADER, orient="row")
    in_pandas = pandas.DataFrame(rows, columns=HEADER)
    for source in (frame, frame.lazy(), in_pandas, duckdb.connect().from_df(in_pandas)):
        assert read(source, query=KEEP_VIEWS) == views


def test_a_query_reads_a_table_of_the_database(db):
    db.con.execute(
        "create table plays as from (values (1, 7, 30), (1, 8, 2)) as t(user_id, item_id, seconds)"
    )
    db.load_ratings(table="plays", query="from source where seconds > 10")
    assert db._store.rows("select user_id, item_id from ratings") == [(1, 7)]


def test_text_keeps_what_a_sniffer_would_lose(read):
    content = b"user,item,flag\n#1,007,NO\n2 , 3.50 , NO \n"
    assert read(content, query="from source where flag = 'NO';  -- all") == [("#1", "007"), ("2", "3.50")]


def test_a_query_may_read_a_one_pass_stream_twice(read):
    class Once:
        streams = iter([pl.DataFrame({"user": [1, 2], "item": [7, 8]})])

        def __arrow_c_stream__(self, requested_schema=None):
            return next(self.streams).__arrow_c_stream__()

    assert read(Once(), query="from source where item = (select max(item) from source)") == [(2, 8)]


def test_a_folder_s_files_are_matched_by_name_and_its_names_are_columns(db, tmp_path):
    for day, content in [
        ("1", "user,item,note\n1,7,a\n"),
        ("2", "item,user\n8,2\n"),
        ("3", "user,item\n3,9\n"),
    ]:
        (tmp_path / f"day={day}").mkdir()
        (tmp_path / f"day={day}" / "part.csv").write_text(content)
    said = db.load_ratings(tmp_path, query="select user, item from source where day::int < 3").read
    assert db._store.rows("select user_id, item_id from ratings order by all") == [(1, 7), (2, 8)]
    assert "Read 2 rows" in said and 'The query read 3 rows. Some files lack "note"' in said


def test_options_name_the_columns_of_the_result(read):
    roles = [user_role(2), item_role("film")]
    assert read(b"a,b,c\n1,2,3\n", roles, query="select a as film, c from source") == [(3, 1)]


def test_a_file_without_a_header_keeps_its_usual_order(read):
    query = "from source where column3::int > 3"
    assert read(b"1::7::5::978300760\n1::8::3::978300761\n", query=query, layout=ratings_layout) == [
        (1, 7, 5)
    ]


def test_a_nested_field_is_seen_however_late_it_comes(read):
    lines = [{"user": 1, "attrs": {"page": "home"}}] * 300 + [{"user": 2, "attrs": {"item": 10**20 + 1}}]
    content = "\n".join(map(json.dumps, lines)).encode()
    query = "select user, attrs.item from source where attrs.item is not null"
    assert read(content, query=query) == [(2, str(10**20 + 1))]


@pytest.mark.parametrize(
    "content",
    [
        b'{"user": 1, "recs": [{"item": 7, "score": 2}, {"item": 8, "score": 1}]}',
        b'user,recs\n1,"[{""item"": 7, ""score"": 2}, {""item"": 8, ""score"": 1}]"',
    ],
)
def test_lists_in_the_result_load_as_they_do_without_a_query(db, saved, content):
    db.load_candidates(saved(content), run="a", query="from source")
    assert db._store.rows("select item_id, model_score from recommendations order by rank") == [
        (7, 2),
        (8, 1),
    ]


@pytest.mark.parametrize(
    "items",
    ["doc -> 'items' -> 0", "doc -> '$.items[*]'", "doc -> 'items'", "[{'item': doc -> 'items' -> 0}]"],
)
def test_a_json_result_gives_its_value(db, items):
    frame = pl.DataFrame({"doc": ['{"user": "u1", "items": ["007"]}']})
    query = f"select doc -> 'user' as user_id, {items} as item_id from source"
    relation = duckdb.connect().sql(f"with source as (select '{frame.item()}' as doc) {query}")
    db.load_ratings(frame, query=query)
    assert db._store.rows("select user_id, item_id from ratings") == [("u1", "007")]
    db.load_ratings(relation, replace=True)
    assert db._store.rows("select user_id, item_id from ratings") == [("u1", "007")]


def test_a_json_null_is_an_empty_cell(read):
    with pytest.raises(InputError, match=r"item .* is empty"):
        read(b"user\n1\n", query="select user, 'null'::json as item from source")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select user, itme from source", 'Binder Error.*"itme".*has the columns "user", "item"'),
        ("selec * from source", "Parser Error"),
        ("select user, item::int as item from source", "Conversion Error.*'x'"),
        ("select * from source where user = '9'", "no rows in the result.*read 2 rows"),
        ("select * from source; select * from source", "one SELECT"),
        ("copy source to 'copy.csv'", "one SELECT"),
        ("drop view source", "one SELECT"),
        ("select 1 as user, 2 as item", "one SELECT that reads the table source"),
        ("", "one SELECT"),
        ("select * from source, ratings", "ratings does not exist"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(db, saved, query, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db.load_ratings(pl.DataFrame({"user": [5], "item": [6]}))
    with pytest.raises(InputError, check=says(message)):
        db.load_ratings(saved("user,item\n1,7\n2,x\n"), query=query, replace=True)
    assert db._store.rows("select user_id, item_id from ratings") == [(5, 6)]
    assert not list(tmp_path.iterdir())


def test_a_broken_file_is_refused_as_it_is_without_a_query(read):
    with pytest.raises(InputError, match="more than the table's 2 cells"):
        read(b"user,item\n1,2\n3,4,5\n", query="from source")


@pytest.mark.parametrize("scores", ["d as score", "-d as score, 'Timeout' as error"])
def test_advice_does_not_silently_take_the_place_of_the_user_s_query(db, scores):
    source = pl.DataFrame({"user": 1, "item": [6, 7, 8, 9], "d": [0.5, 1, 2, 3]})
    own = f"select user, item, {scores} from source where item > 6"
    with pytest.raises(InputError) as refusal:
        db.load_candidates(source, run="a", query=own)
    assert refusal.value.message.count("write your own query in brackets") == 1
    db.load_candidates(source, run="a", query=queries_in(refusal.value)[-1].replace("source", f"({own})"))
    assert db._store.rows("select item_id from recommendations order by rank") == [(7,), (8,), (9,)]


def test_a_list_of_distances_is_negated_as_the_recipes_say(db, saved):
    source = saved('{"user": 1, "items": [7, 8], "distances": [0.5, 2]}')
    query = "select *, list_transform(distances, lambda d: -d::double) as scores from source"
    db.load_candidates(source, run="a", query=query)
    assert db._store.rows("select item_id, model_score from recommendations order by rank") == [
        (7, -0.5),
        (8, -2),
    ]
