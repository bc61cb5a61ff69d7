"""Every load names the columns that it did not use, and refuses those that change what candidates mean."""

import json

import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from tests.ingest.advice import queries_in
from tests.ingest.forms import FORMS
from tests.refusals import says


def stored(db):
    return db._store.rows("select user_id, item_id, model_score from recommendations order by user_id, rank")


@pytest.mark.parametrize(
    ("verb", "columns", "options"),
    [
        ("load_ratings", {"user": 1, "item": 7}, {}),
        ("load_candidates", {"user": 1, "item": 7, "score": 1}, {"run": "a"}),
        ("load_countries", {"item": 7, "country": "FR"}, {}),
        ("load_groups", {"item": 7, "group": "indie"}, {"scheme": "s"}),
        ("load_segments", {"user": 1, "segment": "FR"}, {}),
        ("load_catalogue", {"item": 7}, {}),
        ("load_targets", {"group": "Europe", "share": 0.5}, {"scheme": "continent", "basis": "b"}),
        ("load_log", {"timestamp": "2026-03-01", "item": 7, "rank": 1}, {"run": "a"}),
    ],
)
def test_every_loader_takes_a_query_and_names_what_it_did_not_use(db, verb, columns, options):
    db.load_countries(pl.DataFrame({"item": [7, 8], "country": ["FR", "US"]}))
    source = pl.DataFrame(columns | {"note": ["keep", "drop"]})
    result = getattr(db, verb)(source, query="from source where note = 'keep'", replace=True, **options)
    assert "Read 1 row" in str(result) and 'Did not use 1 column: "note".' in str(result)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("user,item,score\n1,7,1\n", None),
        ("user,item,score,\n1,7,1,\n", None),
        (",user,item,score,title\n0,1,7,1,Heat\n", '2 columns: "column 1", "title"'),
        ("user,item,rank,score\n1,7,1,\n", None),
        ("7 Q0 11 1 0.9 bm25\n", '1 column: "column 2"'),
        ("user,rec_1,rec_2,why_1,why_2\n1,7,8,a,b\n", '1 column: "why_1 ... why_2"'),
        ('{"user": 1, "recs": [{"item": 7, "why": "a"}], "meta": {"v": 1}}', '2 columns: "meta", "recs.why"'),
    ],
)
def test_unused_columns_are_named_in_every_layout(db, saved, text, names):
    said = db.load_candidates(saved(text), run="a").read
    assert said.endswith(f"Did not use {names}.") if names else "Did not use" not in said


def test_a_column_in_a_folder_s_name_is_named_too(db, tmp_path):
    (tmp_path / "variant=b").mkdir()
    (tmp_path / "variant=b" / "0.csv").write_text("user,item\n1,7\n")
    assert db.load_ratings(tmp_path).read.endswith('Did not use 1 column: "variant".')


def test_an_unused_column_of_the_traffic_is_named(db):
    traffic = pl.DataFrame({"user": [1], "weight": [2], "visits": [9]})
    result = db.load_candidates(
        pl.DataFrame({"user": [1], "item": [7], "rank": [1]}), run="a", traffic=traffic
    )
    assert 'Did not use 1 column: "visits".' in str(result)


RANKED = [[2, 8, 2, -0.5], [1, 7, 1, 2.5], [2, 9, 1, 3.25], [1, 8, 2, 1.5]]
UNNAMED_SCORES = {
    **{
        form: (FORMS[form](["user", "item", "rank", "y_hat"], RANKED), "y_hat")
        for form in ("comma", "decimal comma", "utf-16", "cr", "xlsx", "parquet", "json lines")
    },
    "lists": ('user,items,y_hat\n1,"[7, 8]","[2.5, 1.5]"\n2,"[9, 8]","[3.25, -0.5]"\n', "y_hat"),
    "separated": ("user,item_id_list:token_seq,y\n1,7 8,2.5 1.5\n2,9 8,3.25 -0.5\n", "y"),
    "numbered": ("user,rec_1,rec_2,y_1,y_2\n1,7,8,2.5,1.5\n2,9,8,3.25,-0.5\n", "y_1"),
    "objects": (
        '{"user": 1, "recs": [{"item": 7, "y": 2.5}, {"item": 8, "y": 1.5}]}\n'
        '{"user": 2, "recs": [{"item": 9, "y": 3.25}, {"item": 8, "y": -0.5}]}\n',
        "recs.y",
    ),
}


@pytest.mark.parametrize("form", UNNAMED_SCORES)
def test_fractions_that_fall_with_rank_must_be_named_or_set_aside(db, saved, form):
    content, column = UNNAMED_SCORES[form]
    with pytest.raises(InputError, check=says(f'--score "{column}".*--order rank')):
        db.load_candidates(saved(content), run="a")
    db.load_candidates(saved(content), run="a", score=column)
    assert stored(db) == [(1, 7, 2.5), (1, 8, 1.5), (2, 9, 3.25), (2, 8, -0.5)]
    db.load_candidates(saved(content), run="a", order="rank", replace=True)
    assert stored(db) == [(1, 7, None), (1, 8, None), (2, 9, None), (2, 8, None)]


@pytest.mark.parametrize(
    "other",
    [
        [9.5, 20.5, 3.5, 1.5],
        [0.5, 0.5, 0.5, 0.5],
        [2020, 2019, 2001, 1999],
        ["a", "b", "[c", "d"],
        ["[REC]", "b", "c", "d"],
        [None, None, None, None],
        [True, False, False, False],
        [{"a": 1.5}] * 4,
        [[{"a": 1.5}]] * 4,
        [[1.5, 0.5]] * 4,
        [b"\xff"] * 4,
    ],
    ids=str,
)
def test_other_columns_beside_ranks_are_only_named(db, other):
    source = pl.DataFrame({"user": 1, "item": [7, 8, 9, 10], "rank": [1, 2, 3, 4], "other": other})
    assert db.load_candidates(source, run="a").read.endswith('"other".')


def batch(errors):
    lines = [
        {"input": {"userId": user}, "output": {"recommendedItems": [] if failed else [7]}, "error": error}
        for user, (error, failed) in enumerate(errors)
    ]
    return "\n".join(map(json.dumps, lines))


@pytest.mark.parametrize(
    "text",
    [
        batch([(None, False), ("Throttled", True), (None, False)]),
        batch([("", False), ("Throttled", True), ("none", False)]),
        batch([(None, False), ({"message": "Throttled"}, True), (None, False)]),
        'user;items;Error Message\r\n0;[7];\r\n1;;Throttled\r\n2;[7];""\r\n',
    ],
)
def test_a_batch_job_s_failures_are_refused_with_queries_that_work(db, saved, text):
    with pytest.raises(InputError, check=says('1 row .first: user "1", with .*Throttled')) as refusal:
        db.load_candidates(saved(text), run="a")
    succeeded, without_column = queries_in(refusal.value)
    assert "empty list" not in db.load_candidates(saved(text), run="a", query=succeeded).read
    assert stored(db) == [(0, 7, None), (2, 7, None)]
    assert "1 empty list" in db.load_candidates(saved(text), run="b", query=without_column).read


def test_one_call_follows_the_same_rules():
    countries = pl.DataFrame({"item": [7, 8, 9], "country": ["FR", "US", "US"]})
    source = pl.DataFrame(RANKED, schema=["user", "item", "rank", "y_hat"], orient="row")
    for call in (geofair_db.measure, geofair_db.rerank, geofair_db.repair):
        with pytest.raises(InputError, match='"y_hat" holds fractions'):
            call(source, countries=countries, k=1)
        with pytest.raises(InputError, match="reports a failure"):
            call(source.with_columns(score="y_hat", error=pl.lit("Timeout")), countries=countries, k=1)
    repaired = geofair_db.repair(source, countries=countries, k=1, order="rank")
    assert 'Did not use 1 column: "y_hat"' in str(repaired)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_our_own_export_without_scores_loads_without_them(db, tmp_path, suffix):
    db.load_candidates(pl.DataFrame({"user": 1, "item": [7, 8, 9], "rank": [1, 2, 3]}), run="a")
    db.export("a", tmp_path / f"a.{suffix}")
    db.load_candidates(tmp_path / f"a.{suffix}", run="a", replace=True)
    assert stored(db) == [(1, 7, None), (1, 8, None), (1, 9, None)]
