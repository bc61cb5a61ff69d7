"""Files that could be misread in silence load rightly, or are refused with advice that loads them rightly.

Each is tried with several separators, encodings and line ends.
"""

import json
import random

import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from geofair_db.ingest import Role, item_role
from geofair_db.ingest.candidates import distances
from tests.ingest.advice import queries_in
from tests.ingest.forms import as_text
from tests.refusals import says

SAVED_AS = {
    "comma": lambda header, rows: as_text(header, rows).encode(),
    "excel in Europe": lambda header, rows: as_text(header, rows, ";", "\r\n", ",").encode("utf-8-sig"),
    "tab in utf-16": lambda header, rows: as_text(header, rows, "\t", "\r").encode("utf-16"),
}


@pytest.fixture(params=SAVED_AS)
def file(request, saved):
    return lambda header, rows: saved(SAVED_AS[request.param](header, rows))


def stored(db):
    query = "select user_id, item_id, model_score from recommendations where run = 'a' order by user_id, rank"
    return db._store.rows(query)


def follow_advice(db, source, message, **options):
    """Expect a refusal, and return the run that its first query loads."""
    with pytest.raises(InputError, check=says(message)) as refusal:
        db.load_candidates(source, run="a", **options)
    db.load_candidates(source, run="a", query=queries_in(refusal.value)[0], **options)
    return stored(db)


NEAREST_FIRST = [[1, 21, 0.25], [1, 22, 0.5], [1, 23, 0.5], [1, 24, 1.75], [2, 25, 0.125], [2, 21, 3.5]]
NEGATED = [(user, item, -distance) for user, item, distance in NEAREST_FIRST]


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        (["user", "item", "score"], {}, "rise down every list"),
        (None, {}, "rise down every list"),
        (["user", "item", "L2 $dist"], {"score": "L2 $dist"}, "rise down every list"),
        (["user", "item", "distance"], {}, "^Found neither(?!.*--score)"),
    ],
)
def test_distances_are_refused_with_a_query_that_negates_them(db, file, header, options, message):
    assert follow_advice(db, file(header, NEAREST_FIRST), message, **options) == NEGATED


def test_distances_in_no_order_are_known_by_their_name_or_their_ranks(db, file):
    shuffled = [NEAREST_FIRST[n] for n in (3, 4, 0, 1, 5, 2)]
    source = file(["user", "item", "cosine_distance"], shuffled)
    assert follow_advice(db, source, "named as distances", score="cosine_distance") == NEGATED
    ranked = [[*row, rank] for row, rank in zip(shuffled, (4, 1, 1, 2, 2, 3), strict=True)]
    source = file(["user", "item", "score", "rank"], ranked)
    assert follow_advice(db, source, "rise down every list.*--order rank", replace=True) == NEGATED


def test_order_settles_rising_scores_and_an_export_of_them_loads_again(db, tmp_path):
    source = pl.DataFrame(NEAREST_FIRST, schema=["user", "item", "score"], orient="row")
    db.load_candidates(source, run="a", order="score")
    assert [item for _, item, _ in stored(db)] == [24, 22, 23, 21, 21, 25]
    db.load_candidates(source, run="a", order="rows", replace=True)
    for name in ("a.csv", "a.parquet"):
        db.export("a", tmp_path / name)
        db.load_candidates(tmp_path / name, run="a", replace=True)
        assert stored(db) == list(map(tuple, NEAREST_FIRST))


def test_rising_scores_are_refused_in_lists_in_one_algorithm_behind_masks_and_in_one_call(db):
    rows = pl.DataFrame(NEAREST_FIRST, schema=["user", "item", "score"], orient="row")
    masked = pl.concat(
        [rows, pl.DataFrame({"user": 2, "item": 99, "score": float("-inf")}).cast(rows.schema)]
    )
    falling = rows.with_columns(-pl.col("score"), algorithm=pl.lit("mf"))
    two_algorithms = pl.concat([falling, rows.with_columns(algorithm=pl.lit("knn"))])
    for source in (rows.group_by("user").all(), masked, two_algorithms):
        with pytest.raises(InputError, match="rise down every list"):
            db.load_candidates(source, run="a")
    countries = pl.DataFrame({"item": range(21, 26), "country": ["FR", "US", "US", "US", "JP"]})
    for call in (geofair_db.measure, geofair_db.rerank, geofair_db.repair):
        with pytest.raises(InputError, match="rise down every list"):
            call(rows, countries=countries, k=2)


def test_scores_are_refused_exactly_when_several_rise_and_none_falls(db, monkeypatch):
    monkeypatch.setattr(distances, "SAMPLED_USERS", 1)
    chance = random.Random(0)
    outcomes = set()
    for _ in range(15):
        lists = [sorted(chance.choices([1, 2, 3], k=chance.randint(1, 3))) for _ in range(3)]
        if chance.random() < 0.5:
            lists[-1].reverse()
        rows = [
            (user, n, scores[n]) for n in range(3) for user, scores in enumerate(lists) if n < len(scores)
        ]
        source = pl.DataFrame(rows, schema=["user", "item", "score"], orient="row")
        rises = all(scores == sorted(scores) for scores in lists) and sum(len(set(s)) - 1 for s in lists) > 1
        outcomes.add(rises)
        if rises:
            with pytest.raises(InputError, match="rise down every list"):
                db.load_candidates(source, run="a", replace=True)
        else:
            assert db.load_candidates(source, run="a", replace=True).runs[0].rows == len(rows)
    assert outcomes == {True, False}


@pytest.mark.parametrize("filler", [0, "Q0"])
def test_qrels_are_ratings_of_their_third_column(db, file, filler):
    db.load_ratings(file(None, [[3, filler, 21, 2], [3, filler, 22, 0], [4, filler, 21, 1]]))
    ratings = db._store.rows("select user_id, item_id, rating from ratings order by all")
    assert ratings == [(3, 21, 2), (3, 22, 0), (4, 21, 1)]


def test_ratings_of_item_0_are_not_qrels(db, saved):
    with pytest.raises(InputError, match="Cannot tell which of the 4 columns"):
        db.load_ratings(saved("3 0 5 1\n4 0 2 1\n"))
    db.load_ratings(saved("3 0 5 978300760\n3 0 2 978300761\n"))
    assert db._store.rows("select item_id, rating from ratings order by all") == [(0, 2), (0, 5)]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (None, [[1, "[21:4.5,22:3]"], [2, "[23:-1e-1]"]]),
        (["user", "recs"], [[1, "21:4.5 22:3"], [2, "23:-0.1"]]),
        (["user", "item"], [[1, "{21: 4.5, 22: 3}"], [2, "{23: -0.1}"]]),
        (["user", "item"], [[1, "['21:4.5', '22:3']"], [2, "['23:-0.1']"]]),
        (["user", "item"], [[1, "21:4.5"], [1, "22:3"], [2, "23:-0.1"]]),
        (None, [[1, "21:4.5", "22:3"], [2, "23:-0.1", ""]]),
    ],
)
def test_an_id_with_its_score_is_never_an_id(db, file, header, rows):
    run = follow_advice(db, file(header, rows), "items with their scores")
    assert run == [(1, 21, 4.5), (1, 22, 3), (2, 23, -0.1)]


@pytest.mark.parametrize("separator", ";|")
def test_a_comma_inside_a_list_is_not_the_file_s_separator(db, saved, separator):
    db.load_candidates(saved(f"1{separator}[22,21]\n2{separator}[23,21]\n"), run="a")
    assert [row[:2] for row in stored(db)] == [(1, 22), (1, 21), (2, 23), (2, 21)]


def test_pairs_are_found_in_typed_lists_and_with_whole_scores(db):
    source = pl.DataFrame({"user": [1], "items": [["21:5", "22:3"]]})
    assert follow_advice(db, source, "items with their scores") == [(1, 21, 5), (1, 22, 3)]


@pytest.mark.parametrize(
    ("items", "options"),
    [
        ([["movie:21", "show:22"]], {}),
        (["spotify:track:1.5", "spotify:track:2"], {}),
        (["7:21", "7:22"], {}),
        (["lib:1.2", "lib:1.3"], {"item_separator": "none"}),
    ],
)
def test_ids_with_colons_stay_ids(db, items, options):
    assert db.load_ratings(pl.DataFrame({"user": 1, "item": items}), **options).items == 2


@pytest.mark.parametrize("separator", [None, "space"])
def test_an_id_with_its_click_is_never_an_id(db, saved, separator):
    with pytest.raises(InputError, check=says("their clicks.*--query.*MIND")):
        db.load_ratings(saved("user\titem\n1\tN21-0 N22-1\n2\tN23-1\n"), item_separator=separator)


COUNTRY_BY_POSITION = [item_role(1), Role("country", ["country"], 3)]
FILMS = [[n, f"Film {n}", ["Frankreich", "Japan", "Österreich"][n % 3]] for n in range(1, 31)]


def test_a_header_that_starts_with_0_is_no_item(read, file):
    rows = read(file([0, "Titel", "Land"], FILMS), COUNTRY_BY_POSITION)
    assert rows == [(item, country) for item, _, country in FILMS]


def test_an_item_0_is_no_header(read, file):
    for first in ([0, "Film 0", "Peru"], [0, "Heat", "Japan"]):
        assert read(file(None, [first, *FILMS]), COUNTRY_BY_POSITION)[0] == (0, first[2])
    titled = [[item, "x" * item, country] for item, _, country in FILMS]
    with pytest.raises(InputError, match="Cannot tell whether the first row"):
        read(file([0, "Titel", "Land"], titled), COUNTRY_BY_POSITION)


@pytest.mark.parametrize(
    ("tag", "count"), [("run", 2), ("model", 1), ("score", 2), ("query", 2), ("item", 2)]
)
def test_a_trec_run_s_tag_makes_no_header(db, file, tag, count):
    db.load_candidates(
        file(None, [[3, "Q0", 21, 1, 0.75, tag], [3, "Q0", 22, 2, 0.25, tag]][:count]), run="a"
    )
    assert stored(db) == [(3, 21, 0.75), (3, 22, 0.25)][:count]


@pytest.mark.parametrize("name", ["recommendation", "Rec", "recommended_item"])
def test_a_column_of_recommendations_may_be_named_in_the_singular(db, file, name):
    db.load_candidates(file(["user", name], [[1, "[22, 21]"]]), run="a")
    assert stored(db) == [(1, 22, None), (1, 21, None)]
    db.load_candidates(file(["user", name, "score"], [[1, "Toy Story", 0.5]]), run="a", replace=True)
    assert stored(db) == [(1, "Toy Story", 0.5)]


@pytest.mark.parametrize("header", [["user", "rec", "recs"], ["user", "rec", "rec_1", "rec_2"]])
def test_a_singular_name_gives_way_to_any_other(db, saved, header):
    row = [1, "yes", "[22, 21]"] if len(header) == 3 else [1, "yes", 22, 21]
    db.load_candidates(saved(as_text(header, [row])), run="a")
    assert stored(db) == [(1, 22, None), (1, 21, None)]


@pytest.mark.parametrize("options", [{}, {"user": 1, "item": 2, "order": "rows"}])
@pytest.mark.parametrize("length", [2, 3, 5])
def test_lists_across_unnamed_columns_keep_every_item(db, file, length, options):
    lists = {1: [25, 21, 24, 22, 23][:length], 2: [22, 26, 21, 27, 23][:length]}
    source = file(None, [[user, *items] for user, items in lists.items()])
    run = follow_advice(db, source, "rec_1", **options)
    assert run == [(user, item, None) for user, items in lists.items() for item in items]


@pytest.mark.parametrize(("users", "depth"), [(2, 2), (250, 3), (2, 250), (50, 50)])
def test_a_json_object_of_users_is_refused_with_a_query_that_loads_it(db, saved, users, depth):
    scores = {user: {item: item / 4 + user for item in range(1, depth + 1)} for user in range(users)}
    run = follow_advice(db, saved(json.dumps(scores, indent=users % 3 or None)), "a key for each user")
    assert run == [(user, item, scores[user][item]) for user in scores for item in range(depth, 0, -1)]


def test_a_json_object_of_lists_is_refused_with_a_query_that_loads_it(db, saved):
    source = saved(json.dumps({"u1": ["b", "a"], "u2": ["007"]}).encode("utf-16"))
    run = follow_advice(db, source, "a key for each user")
    assert run == [("u1", "b", None), ("u1", "a", None), ("u2", "007", None)]
