"""Any lists, in any layout and saved in any form, give the same run. No list ever becomes an id."""

import csv
import json
import random

import duckdb
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from geofair_db.ingest import open_source, stream
from geofair_db.ingest.candidates.choices import order_of
from geofair_db.ingest.candidates.ranking import Ranker
from geofair_db.ingest.columns.layouts import candidates_layout
from geofair_db.ingest.columns.usual_roles import candidate_roles
from geofair_db.ingest.formats import frames
from geofair_db.ingest.ordering import by_user
from tests.ingest.advice import queries_in
from tests.ingest.forms import FORMS, as_text
from tests.ingest.layouts import FLAT, IN_TEXT, NESTED, UNSCORED
from tests.refusals import says

LAYOUTS = FLAT | IN_TEXT | NESTED
TYPED = ["parquet", "zipped parquet", "json lines", "json list"]
# Lists need their header, and its own names.
PLAIN = [form for form in FORMS if form != "no header"]


@pytest.fixture(scope="module")
def load(saved):
    """Return the run that a source becomes."""

    def rows(source, **options):
        rows.said = str(db.load_candidates(saved(source), run="a", replace=True, **options))
        return db._store.rows(
            "select user_id::text, item_id::text, rank, model_score from recommendations order by 1, 3"
        )

    with geofair_db.connect(":memory:") as db:
        yield rows


@pytest.fixture(scope="module")
def rank(saved, store):
    """Return what `load` would, without the writing, which takes four fifths of a small load."""

    def rows(source, **options):
        columns = {name: options.pop(name, None) for name in ("user", "item", "score", "rank", "algorithm")}
        roles = candidate_roles(columns, scored=False)
        with open_source(
            store, saved(source), roles, layout=candidates_layout, widen=False, **options
        ) as table:
            ranked = pl.concat(Ranker("a", table, 10).ranked(by_user(table, order_of(table, None))))
        found = ranked.select(pl.col("user_id", "item_id").cast(pl.String), "rank", "model_score")
        return found.sort("user_id", "rank").rows()

    return rows


def random_lists(chance):
    users = chance.choice([range(1, 50), range(10**12, 10**12 + 50), [f"u{n}" for n in range(50)]])
    items = chance.choice([range(1, 5000), [f"{n:06}" for n in range(99)], [f"é{n}" for n in range(99)]])
    # The scores are in no order, so only a list's own order can give its ranks.
    return {
        user: [(item, round(chance.gauss(0, 1), 9)) for item in chance.sample(items, chance.randint(2, 12))]
        for user in chance.sample(users, chance.choice([1, 3, 30]))
    }


def expected(lists, layout):
    return sorted(
        (
            (str(user), str(item), rank, None if layout in UNSCORED else score)
            for user, pairs in lists.items()
            for rank, (item, score) in enumerate(pairs, 1)
        ),
        key=lambda row: (row[0], row[2]),
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_form_gives_the_same_run(load, rank, layout):
    chance = random.Random(layout)
    forms = TYPED if layout in NESTED else [f for f in PLAIN if layout in FLAT or "parquet" not in f]
    for form in forms:
        lists = random_lists(chance)
        header, rows, options = LAYOUTS[layout](lists)
        if "decimal comma" in form and layout not in ("a row each", "numbered columns"):
            continue
        if form == "space" and layout == "numbered columns":  # Spaces cannot show an empty cell.
            continue
        assert rank(FORMS[form](header, rows), **options) == expected(lists, layout), form
    assert load(FORMS[form](header, rows), **options) == expected(lists, layout)


@pytest.mark.parametrize("layout", FLAT | NESTED)
def test_every_layout_in_every_frame_gives_the_same_run(rank, layout, monkeypatch):
    import pandas

    lists = random_lists(random.Random(layout))
    header, rows, options = LAYOUTS[layout](lists)
    monkeypatch.setattr(frames, "BLOCK_ROWS", len(rows) // 3 + 1)
    monkeypatch.setattr(stream, "THREADED_BYTES", 0)
    frame = pl.DataFrame(rows, schema=header, orient="row", infer_schema_length=None)
    in_pandas = pandas.DataFrame(rows, columns=header)
    for source in (frame, frame.lazy(), in_pandas, duckdb.connect().from_df(in_pandas)):
        assert rank(source, **options) == expected(lists, layout), type(source)


@pytest.mark.parametrize("separator", [",", "\t", "::", ";"])
def test_a_position_never_makes_a_row_the_header(rank, separator):
    chance = random.Random(separator)
    for _ in range(10):
        user, item, score = chance.sample(range(5), 3)
        rows = []
        for number in range(chance.choice([1, 4, 9])):
            # Cells that equal the positions given, and words that could head a column.
            row = [chance.choice(["1", "2", "3", "movie", "run", "rank", "user"]) for _ in range(5)]
            row[user], row[item], row[score] = user + 1, item + 1 + number, score + 1 - number
            rows.append(row)
        positions = {"user": user + 1, "item": str(item + 1), "score": str(score + 1)}
        found = rank(as_text(None, rows, separator), **positions)
        assert found == [(str(user + 1), str(r[item]), n, r[score]) for n, r in enumerate(rows, 1)], rows


@pytest.mark.parametrize(
    ("text", "options", "items"),
    [
        ("user,prediction\n1,13 11  12\n", {"item": "prediction", "item_separator": "space"}, [13, 11, 12]),
        ('user,item\n1,"{13,11}"\n', {}, [13, 11]),
        ('user,item\n1,"[Toy Story, Heat]"\n', {}, ["Toy Story", "Heat"]),
        ('user,item\n1,"[\'a, b\', ""it\'s""]"\n', {}, ["a, b", "it's"]),
        ("user,item\n1,[13 11]\n2,[]\n3,\n", {}, [13, 11]),
        ("1\t13,11\n", {"item_separator": "comma"}, [13, 11]),
        ("user_id:token\titem_id_list:token_seq\n1\t13 11\n", {}, [13, 11]),
        ("user,pick_2,pick_1,pick_3\n1,11,13,NA\n", {"item": "pick"}, [13, 11]),
        ("user,rec_1,rec_2\n1,13,11.0\n2,12,\n", {}, [13, 11, 12]),
        ('{"user": 1, "out": {"items": [5, 6], "scores": [1, -Infinity]}}', {}, [5]),
        ('{"user": 1, "items": [5, 6], "scores": ["0,5", "1,5"]}', {"order": "score"}, [6, 5]),
        ('user,item,score\n1,"[13,  11,12]","[3,2, 1]"\n2,[ ],[]\n', {}, [13, 11, 12]),
        ('user,item,score\n1,"[13, null, 11]","[3, NaN, 1e-3]"\n', {}, [13, 11]),
        ('user,item\n1,"[ 13\n  11]"\n', {}, [13, 11]),
        ('{"user": 1, "items": [13.0, 11.0]}', {}, [13, 11]),
        ('{"user": 1, "": 0, "items": [13, "011", 100000000000000000001]}', {}, [13, "011", 10**20 + 1]),
        ("user,pick_1,pick_2\n1,13,11\n", {"item": "pick_1"}, [13, 11]),
        ("item1,item2,score\n1,13,0.5\n", {"user": "item1", "item": "item2"}, [13]),
        ("user,item,score_1,score_2\n1,13,1,2\n1,11,2,1\n", {"score": "score_1"}, [11, 13]),
        ("user,item\n1,Toy Story\n", {"item_separator": "none", "order": "rows"}, ["Toy Story"]),
        ("user,item,score\n1,Toy Story,2\n1,[REC],1\n", {}, ["Toy Story", "[REC]"]),
        ('{"user": {"id": 1}, "seen": [{"item": 5}], "recs": [{"id": 13}, {"id": 11}]}', {}, [13, 11]),
        ('{"user": 1, "a": [{"item": 5}], "b": [{"item": 13}]}', {"item": "b"}, [13]),
        ('{"user": 1, "a": [{"x": 5, "y": 1}, {"x": 6, "y": 2}]}', {"item": "a.x", "rank": "y"}, [5, 6]),
        ('{"user": 1, "items": [{"item": 5, "rank": 2}, {"item": 6, "rank": 1}]}', {}, [6, 5]),
        ('{"user": 1, "items": [5, 6], "scores": [1, 2]}', {"order": "score"}, [6, 5]),
    ],
)
def test_lists_as_people_write_them(load, text, options, items):
    assert [row[1] for row in load(text, **options)] == list(map(str, items))


def test_a_user_without_a_list_is_counted(load):
    lines = [
        {"input": {"userId": "2"}, "output": None, "error": None},
        {"input": {"userId": "1"}, "output": {"recommendedItems": ["7"], "scores": [0.5]}, "error": None},
    ]
    assert load("\n".join(map(json.dumps, lines))) == [("1", "7", 1, 0.5)]
    assert "Passed over 1 empty list" in load.said


@pytest.mark.parametrize("order", [None, "rows"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item\n1,11 12 13\n2,12 14\n", "--item-separator space"),
        ("user,item\n1,a|b\n2,c\n", "--item-separator pipe"),
        ("user,item,score\n1,11;12,0.5\n1,13;14,0.4\n", "--item-separator semicolon"),
        ('user,recs,score\n1,"tea, rum",0.5\n', "--item-separator comma"),
        ('user,item\n1,"[Row(movieId=11, rating=4.9)]"\n', "printed objects.*Parquet"),
        ('user,item\n1,"[(11, 0.9), (12, 0.8)]"\n', "printed objects"),
        ('user,item\n1,"[np.int64(11), np.int64(12)]"\n', "printed objects"),
        ("user,item\n1,[1 2 3 ... 8 9]\n", "cut short"),
        ('user,item\n1,5\n1,6\n2,"[7, 8]"\n', "is a list or an object"),
        ('user,item,score\n1,"[7, 8]",[0.5]\n', "score .* not a list as long as that of the items"),
        ('user,item,score\n1,"[7, 8]",0.5\n', "score .* is not a list"),
        ('{"user": 1, "item": [[7, 0.5], [8, 0.4]]}', "printed objects|is a list"),
        ('{"user": {"name": "a"}, "item": 7}', "no user column"),
    ],
)
def test_a_list_is_never_one_id(load, text, message, order):
    with pytest.raises(InputError, check=says(message)):
        load(text, order=order)


def test_further_items_in_unnamed_columns_get_no_advice_that_would_drop_them(load):
    with pytest.raises(InputError, match="rec_1") as refusal:
        load("1,11,12\n2,13,11\n")
    assert "--order rows" not in refusal.value.message


def test_the_advice_for_a_matrix_of_scores_works(load):
    with pytest.raises(InputError, match="unpivot") as refusal:
        load(text := "userId,11,12,13\n1,0.9,0.2,0.4\n")
    assert [row[1:] for row in load(text, query=queries_in(refusal.value)[0])] == [
        ("11", 1, 0.9),
        ("13", 2, 0.4),
        ("12", 3, 0.2),
    ]


def test_ratings_may_come_as_a_list_for_each_user(db):
    db.load_ratings(pl.DataFrame({"user": [1, 2], "items": [[7, 8], [7]], "ratings": [[5, 3], [4]]}))
    assert db._store.rows("select user_id, item_id, rating from ratings order by all") == [
        (1, 7, 5),
        (1, 8, 3),
        (2, 7, 4),
    ]
    with pytest.raises(InputError, match='item_separator="space"'):
        db.load_ratings(pl.DataFrame({"user": [1, 2], "item": ["7 8", "7 9"]}), replace=True)


@pytest.mark.parametrize("layout", ["numbered columns", "json objects", "spaces"])
def test_long_lists_make_long_lines(load, layout):
    lists = {user: [(item, 1 / item) for item in range(1, 4000)] for user in (1, 2)}
    header, rows, options = LAYOUTS[layout](lists)
    assert load(as_text(header, rows), **options) == expected(lists, layout)
    assert csv.field_size_limit() == 131072


def test_parts_with_lists_and_parts_without_are_not_mixed(load, tmp_path):
    (tmp_path / "1.csv").write_text('user,item,score\n1,"[7, 8]","[1, 2]"\n')
    (tmp_path / "2.csv").write_text("user,item,score\n2,7,1\n2,8,2\n")
    with pytest.raises(InputError, match="only some have a rank column"):
        load(tmp_path)


def test_an_option_that_names_a_folder_s_column_wins_over_a_usual_name_in_the_file(db, tmp_path):
    (folder := tmp_path / "variant=b").mkdir()
    (folder / "0.csv").write_text("user,item,score,model\n1,7,1,mf\n")
    assert [run.run for run in db.load_candidates(tmp_path, algorithm="variant").runs] == ["b"]


def test_a_key_counts_however_late_it_first_appears(db, tmp_path):
    lines = [f'{{"user_id": {user}, "items": [1, 2]}}' for user in range(100_005)]
    (file := tmp_path / "batch.jsonl").write_text("\n".join([*lines, '{"user_id": -1, "error": "timeout"}']))
    with pytest.raises(InputError, match=r'Column "error" .* reports a failure'):
        db.load_candidates(file, run="late", k=2)
