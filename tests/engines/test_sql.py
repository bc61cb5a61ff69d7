"""What the command `sql` says and refuses."""

import polars as pl
import pytest

from geofair_db import InputError
from geofair_db.engines import labelling
from tests.engines import worlds
from tests.engines.worlds import in_order, lists_of

NAMES = {"dialect": "duckdb", "candidates": "candidates", "countries": "countries"}


@pytest.fixture
def tables(db, duckdb):
    tables = worlds.tables()
    db.load_countries(tables["countries"])
    db.load_candidates(tables["candidates"], run="plain")
    db.rerank("plain", into="fair")
    for name, frame in tables.items():
        duckdb.put(name, frame)
    return tables


def test_the_opening_comment_names_what_the_run_needs(db, tables):
    db.load_countries(tables["countries"], coproductions="first", replace=True)
    db.load_candidates(worlds.with_ranks(tables["candidates"], scores=True), run="ranked")
    db.rerank("ranked", into="again")
    comment = db.sql("again", **NAMES).partition("\nwith ")[0]
    assert 'Table "candidates" needs user_id, item_id, score and rank' in comment
    assert "one row per pair, and position" in comment
    assert "have changed" not in comment
    assert "The labels in the database have changed" in db.sql("fair", **NAMES)


def test_what_is_missing_or_makes_no_sense_is_refused(db, tables):
    db.load_segments(tables["segments"])
    db.load_groups(tables["genres"], scheme="genre")
    db.rerank("plain", into="segmented", per_segment=True)
    db.rerank("plain", into="genres", scheme="genre")
    for run, options, message in [
        ("plain", {}, "has no prices"),
        ("segmented", {}, "--segments"),
        ("genres", {}, "--groups"),
        ("genres", {"groups": "genres", "countries": None}, "--countries"),
        ("fair", {"candidates": None}, "--candidates"),
        ("fair", {"dialect": "mysql"}, "duckdb, postgres or spark"),
        ("fair", {"scheme": "country"}, "--scheme goes with --disparity"),
        ("fair", {"disparity": True, "lists": "lists"}, "Name one table to measure"),
        ("fair", {"disparity": True, "basis": "ratings"}, "needs training ratings"),
        ("fair", {"candidates": 'a"b'}, "not the name of a table"),
        ("fair", {"countries": "geofair_item_countries"}, "Write the table with its schema"),
    ]:
        with pytest.raises(InputError, match=message):
            db.sql(run, **NAMES | options)


def test_too_many_items_to_spell_out_call_for_the_catalogue(db, duckdb, tables, monkeypatch):
    monkeypatch.setattr(labelling, "MOST_SPELT_OUT", 1)
    db.load_groups(tables["genres"], scheme="genre")
    db.load_catalogue(tables["catalogue"])
    db.rerank("plain", into="genres", scheme="genre")
    with pytest.raises(InputError, match="--catalogue"):
        db.sql("genres", **NAMES, groups="genres")
    found = duckdb.run(db.sql("genres", **NAMES, groups="genres", catalogue="catalogue"))
    assert in_order(found) == lists_of(db, "genres")


def test_the_prices_keep_their_majority_when_another_country_takes_the_lead(db, duckdb, tables):
    french = pl.DataFrame({"item_id": range(1000, 1300), "country": "FR", "position": 0})
    duckdb.put("countries", pl.concat([tables["countries"], french.cast({"position": pl.Int64})]))
    db.load_countries(duckdb.run("from countries"), replace=True, allow_mismatch=True)
    assert "FR" in db.measure("plain", scheme="majority")["group_name"]
    assert in_order(duckdb.run(db.sql("fair", **NAMES))) == lists_of(db, "fair")


def test_a_segment_that_the_run_did_not_have_gets_the_plain_lists(db, duckdb, tables):
    db.load_segments(tables["segments"])
    db.rerank("plain", into="segmented", per_segment=True)
    duckdb.put("segments", tables["segments"].with_columns(segment=pl.lit("new")))
    assert in_order(duckdb.run(db.sql("segmented", **NAMES, segments="segments"))) == lists_of(db, "plain")


@pytest.mark.parametrize("name", ["ratings", "top_k", "given", "lists", "order", "a b'; --"])
def test_any_name_of_a_table_stays_a_name(db, duckdb, tables, name):
    duckdb.put(name, tables["candidates"])
    assert in_order(duckdb.run(db.sql("fair", **NAMES | {"candidates": name}))) == lists_of(db, "fair")
    measured = duckdb.run(db.sql("plain", **NAMES | {"candidates": name}, disparity=True))
    assert measured["exposure"].to_list() == pytest.approx(
        db.measure("plain", scheme="majority").sort("group_name")["exposure"].to_list()
    )


def test_a_repeated_candidate_stops_the_query(db, duckdb, tables):
    duckdb.put("candidates", pl.concat([tables["candidates"], tables["candidates"].filter(user_id=9)]))
    with pytest.raises(Exception, match="geofair: user 9 has an item twice"):
        duckdb.run(db.sql("fair", **NAMES))
