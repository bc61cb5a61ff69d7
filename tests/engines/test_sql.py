"""What the command `sql` says and refuses."""

import polars as pl
import pytest

from geofair_db import InputError
from geofair_db.warehouse import labelling
from tests.engines import worlds
from tests.engines.policies import masked
from tests.engines.worlds import in_order, lists_of
from tests.refusals import says

NAMES = {"dialect": "duckdb", "candidates": "candidates", "countries": "countries"}


def fill(db):
    tables = worlds.tables()
    db.load_countries(tables["countries"])
    db.load_candidates(tables["candidates"], run="plain")
    db.rerank("plain", into="fair")
    return tables


@pytest.fixture
def db(world):
    return world[0]


@pytest.fixture
def tables(world, duckdb):
    duckdb.put_all(world[1])
    return world[1]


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
        ("fair", {"dialect": "mysql"}, "one of duckdb, postgres, spark, trino"),
        ("fair", {"disparity": True, "prices": "prices"}, "--prices does not go with"),
        ("fair", {"allow_unlabelled": True}, "--allow-unlabelled goes with --disparity"),
        ("fair", {"scheme": "country"}, "--scheme goes with --disparity"),
        ("fair", {"disparity": True, "lists": "lists"}, "Name one table to measure"),
        ("fair", {"disparity": True, "basis": "ratings"}, "needs training ratings"),
        ("fair", {"order": "score"}, "--order goes with --disparity"),
        ("fair", {"disparity": True, "order": "rows"}, "--order can only be score"),
        ("fair", {"disparity": True, "order": "score", "candidates": None, "lists": "x"}, "by their ranks"),
        ("fair", {"candidates": 'a"b'}, "not the name of a table"),
        ("fair", {"countries": "geofair_item_countries"}, "Write the table with its schema"),
    ]:
        with pytest.raises(InputError, check=says(message)):
            db.sql(run, **NAMES | options)


def test_too_many_items_to_spell_out_call_for_the_catalogue(db, duckdb, tables, monkeypatch):
    monkeypatch.setattr(labelling, "MOST_SPELT_OUT", 1)
    db.load_groups(tables["genres"], scheme="genre")
    db.load_catalogue(tables["catalogue"])
    db.rerank("plain", into="genres", scheme="genre")
    with pytest.raises(InputError, match="catalogue="):
        db.sql("genres", **NAMES, groups="genres")
    found = duckdb.run(db.sql("genres", **NAMES, groups="genres", catalogue="catalogue"))
    assert in_order(found) == lists_of(db, "genres")


def test_the_prices_keep_their_majority_when_another_country_takes_the_lead(db, duckdb, tables):
    french = pl.DataFrame({"item_id": range(1000, 1300), "country": "FR", "position": 0})
    duckdb.put("countries", pl.concat([tables["countries"], french.cast({"position": pl.Int64})]))
    db.load_countries(duckdb.run("from countries"), replace=True, allow_mismatch=True)
    assert "FR" in db.measure("plain", scheme="majority")["group_name"]
    assert in_order(duckdb.run(db.sql("fair", **NAMES))) == lists_of(db, "fair")


@pytest.mark.parametrize("prices", [None, "prices"])
def test_a_segment_without_prices_stops_the_query_unless_it_has_a_fallback(
    db, duckdb, tables, prices, tmp_path
):
    """Users 0 to 9 are in a new market, and 10 to 19 in none, which the run did not have either."""
    segments = tables["segments"].with_columns(pl.col("segment").fill_null("home"))
    db.load_segments(segments)
    db.rerank("plain", into="segmented", per_segment=True)
    duckdb.put("prices", worlds.prices_of(db, "segmented", tmp_path))
    names = NAMES | {"segments": "segments", "prices": prices}
    new = segments[:10].with_columns(segment=pl.lit("new"))
    for rows, unknown in (([new, segments[10:]], "new"), ([segments[:10], segments[20:]], "unassigned")):
        duckdb.put("segments", pl.concat(rows))
        with pytest.raises(Exception, match=f"geofair: the prices have no segment {unknown}. Fit again"):
            duckdb.run(db.sql("segmented", **names))
    # A market without candidates stops nothing.
    duckdb.put("segments", pl.concat([segments, new.with_columns(pl.col("user_id") + 1000)]))
    assert in_order(duckdb.run(db.sql("segmented", **names))) == lists_of(db, "segmented")
    duckdb.put("segments", tonight := pl.concat([new, segments[20:]]))
    serving, segment_of = db.prices("segmented"), dict(tonight.rows())
    for fallback in ("plain", "home"):
        served = [
            (user, item, rank)
            for user, items, scores in tables["candidates"].group_by("user_id").all().sort("user_id").rows()
            for rank, item in enumerate(
                serving.rerank(
                    user, items, scores, segment=segment_of.get(user, "unassigned"), fallback=fallback
                ),
                1,
            )
        ]
        assert in_order(duckdb.run(db.sql("segmented", **names, fallback=fallback))) == served
    with pytest.raises(
        InputError, match='fallback= must be "plain" or a segment that has prices, not "hmoe"'
    ):
        db.sql("segmented", **names, fallback="hmoe")


def test_any_name_of_a_table_stays_a_name(db, duckdb, tables):
    exposure = db.measure("plain", scheme="majority").sort("group_name")["exposure"].to_list()
    for name in ["ratings", "top_k", "given", "lists", "order", "a b'; --"]:
        duckdb.put(name, tables["candidates"])
        assert in_order(duckdb.run(db.sql("fair", **NAMES | {"candidates": name}))) == lists_of(db, "fair")
        measured = duckdb.run(db.sql("plain", **NAMES | {"candidates": name}, disparity=True))
        assert measured["exposure"].to_list() == pytest.approx(exposure)


def test_one_query_serves_every_later_fit_from_its_table_of_prices(db, duckdb, tables, tmp_path):
    """The next night has ties, masks, other segments, another scale of scores and another majority."""
    db.load_segments(tables["segments"])
    db.rerank("plain", into="first", per_segment=True)
    select = db.sql("first", **NAMES, segments="segments", prices="prices")
    later = worlds.tables(scores="whole", seed=1)
    later["candidates"] = masked(later["candidates"].with_columns(pl.col("score") * 100))
    later["countries"] = later["countries"].with_columns(pl.col("country").replace({"US": "FR", "FR": "US"}))
    later["segments"] = later["segments"].with_columns(pl.col("segment").replace(worlds.ODD[0], "NO"))
    db.load_countries(later["countries"], replace=True)
    db.load_segments(later["segments"], replace=True)
    db.load_candidates(later["candidates"], run="later", order="score")
    db.rerank("later", into="second", per_segment=True)
    assert db._store.rows(
        "select max(tie_slope) > 0 from geofair_outcomes group by run_id order by run_id"
    ) == [
        (False,),
        (False,),
        (True,),
    ]
    for run, night in (("first", tables), ("second", later)):
        for name, frame in night.items():
            duckdb.put(name, frame)
        db.export(run, tmp_path / "prices.csv", prices=True, replace=True)
        duckdb.con.execute(
            "create or replace table prices as from read_csv(?)", [str(tmp_path / "prices.csv")]
        )
        assert in_order(duckdb.run(select)) == lists_of(db, run)


def test_a_table_of_prices_that_does_not_suit_stops_the_query(db, duckdb, tables, tmp_path):
    select, rows = db.sql("fair", **NAMES, prices="prices"), worlds.prices_of(db, "fair", tmp_path)
    renamed = rows.with_columns(pl.col("group_name").str.to_lowercase())
    cases = [
        (each, "does not hold exactly") for each in (rows.clear(), rows[:-1], pl.concat([rows] * 2), renamed)
    ]
    for options, message in [
        ({"k": 5}, "needs policy: k=5"),
        ({"scheme": "continent"}, "needs policy: scheme=continent"),
        ({"passes": "visibility"}, "needs passes=visibility"),
    ]:
        db.rerank("plain", into="other", replace=True, **options)
        cases.append((worlds.prices_of(db, "other", tmp_path), message))
    for prices, message in cases:
        duckdb.put("prices", prices)
        with pytest.raises(Exception, match=f"geofair: the table of prices {message}"):
            duckdb.run(select)


def test_a_repeated_candidate_stops_the_query(db, duckdb, tables):
    duckdb.put("candidates", pl.concat([tables["candidates"], tables["candidates"].filter(user_id=9)]))
    with pytest.raises(Exception, match="geofair: user 9 has an item twice"):
        duckdb.run(db.sql("fair", **NAMES))
