"""One suite for all engines: the SELECT of `sql` against the lists that `rerank` made in NumPy."""

import random
from itertools import product

import polars as pl
import pytest

from geofair_db.warehouse import specs
from tests.engines import worlds
from tests.engines.worlds import LIKE_A_STEP, ODD, in_order, lists_of

NAMES = {"candidates": "candidates", "countries": "countries", "segments": "segments", "groups": "genres"}
CASES = {
    "countries, guard rails": ({}, {"scheme": "country", "protect_top": 2, "max_changes": 3}),
    "segments, ties, text ids": (
        {"scores": "shared", "text_ids": True},
        {"scheme": "continent", "per_segment": True},
    ),
    "first country, one pass": (
        {"scores": "whole", "coproductions": "first"},
        {"passes": "visibility", "k": 7},
    ),
    "overlapping groups of items": ({"coproductions": "whole"}, {"scheme": "genre", "basis": "law"}),
    "own ranks": ({"scores": "whole", "ranks": "too"}, {"scheme": "bloc", "max_changes": 1}),
    "ranks alone": ({"ranks": "only"}, {"scheme": "continent", "protect_top": 1}),
}


def load(db, options, *, coproductions="split", ranks=None, **world):
    """Load what a re-rank with these options needs."""
    tables = worlds.tables(**world)
    if ranks:
        tables["candidates"] = worlds.with_ranks(tables["candidates"], scores=ranks == "too")
    db.load_countries(tables["countries"], coproductions="first" if coproductions == "first" else "split")
    if options.get("scheme") == "genre":
        db.load_groups(tables["genres"], scheme="genre", coproductions=coproductions)
        law = worlds.ranges({ODD[0]: (0.42, 1), ODD[1]: (0.42, 1), ODD[2]: (0, 0.1)})
        db.load_targets(law, scheme="genre", basis="law")
    if options.get("scheme") == "bloc":
        db.load_groups(pl.DataFrame({"group_name": ODD[1], "country": ["FR", "DE"]}), scheme="bloc")
    if options.get("per_segment"):
        db.load_segments(tables["segments"])
    db.load_candidates(tables["candidates"], run="plain", order="rank" if ranks else "score")
    return {name: tables[name] for name in NAMES.values()}


def fit(db, case):
    world, options = CASES[case]
    tables = load(db, options, **world)
    assert db.rerank("plain", into="fair", **{"basis": "items"} | options).lists_changed > 20
    return tables


def fit_per_segment(db):
    tables = load(db, {"per_segment": True})
    db.rerank("plain", into="fair", basis="items", per_segment=True)
    return tables


def selected(db, engine, **more):
    return engine.run(db.sql("fair", dialect=engine.dialect, **NAMES, **more))


@pytest.mark.parametrize("case", CASES)
def test_the_select_gives_the_lists_of_rerank(copy_of, engine, case, monkeypatch):
    (db, tables), options = copy_of(fit, case), CASES[case][1]
    engine.put_all(tables)
    if "ties" in case:
        assert db._store.value("select max(tie_width) from geofair_outcomes") > 0
        # The query is written for few users and meets more, some of whom then get no floor in Spark.
        db._store.execute("update geofair_runs set users = 50")
    monkeypatch.setattr(specs, "MOST_BROADCAST", 50)
    monkeypatch.setattr(specs, "FAR_APART", -1 if options.get("scheme") in ("country", "continent") else 1e99)
    assert in_order(selected(db, engine)) == lists_of(db, "fair")


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_options_gives_the_same_lists(db, duckdb, seed, monkeypatch, tmp_path):
    pick = random.Random(seed).choice
    world = {
        "scores": pick(["fine", "whole", "shared", "flat"]),
        "text_ids": pick([True, False]),
        "coproductions": pick(["split", "first", "whole"]),
        "ranks": pick([None, None, "too", "only"]),
    }
    scheme, basis = pick([("majority", "items"), ("country", "items"), ("bloc", "items"), ("genre", "law")])
    options = {
        "scheme": scheme,
        "protect_top": pick([0, 0, 1, 30]),
        "max_changes": pick([None, None, 0, 2]),
        "k": pick([1, 5, 10, 20]),
        "per_segment": pick([True, False]),
        "passes": pick(["both", "visibility"]),
    }
    tables = load(db, options, seed=seed, **world)
    db.rerank("plain", into="fair", basis=basis, **options)
    duckdb.put_all(tables | {"prices": worlds.prices_of(db, "fair", tmp_path)})
    # Where ranks stand in for scores there are no floors, and so only one way to find them.
    far = (-1, 1e99) if db.prices("fair").scored_by == "score" else (1,)
    for far_apart, prices in product(far, (None, "prices")):
        monkeypatch.setattr(specs, "FAR_APART", far_apart)
        assert in_order(selected(db, duckdb, prices=prices)) == lists_of(db, "fair")


def test_prices_fitted_on_half_of_16000_users_land_the_other_half_within_a_hundredth(db, engine):
    tables = worlds.tables(users=16_000, depth=30)
    db.load_countries(tables["countries"])
    db.load_candidates(tables["candidates"].filter(pl.col("user_id") < 8000), run="plain")
    db.rerank("plain", into="fair")
    engine.put("candidates", tables["candidates"].filter(pl.col("user_id") >= 8000))
    engine.put("countries", tables["countries"])
    db.load_candidates(selected(db, engine), run="fresh")

    def worst(run):
        rows = db.measure(run, scheme="majority", basis="items")
        return max(rows["disparate_visibility"].abs().max(), rows["disparate_exposure"].abs().max())

    assert db._store.value("select count(distinct user_id) from top_k where run = 'fresh'") == 8000
    assert worst("fresh") < 0.01 < 0.05 < worst("plain")


def test_tables_of_other_types_and_untidy_labels_give_the_same_lists(copy_of, engine):
    db, tables = copy_of(fit_per_segment)
    engine.put_all(tables)
    candidates = tables["candidates"].cast({"item_id": pl.Int32, "user_id": pl.String, "score": pl.Float32})
    db.load_candidates(candidates, run="narrow")
    db.rerank("narrow", into="fair", scheme="country", basis="items", per_segment=True, replace=True)
    countries = tables["countries"].select(pl.col("item_id").cast(pl.String), "country")
    again = countries.with_columns(country=" " + pl.col("country").str.to_lowercase().replace("de", "dd"))
    strays = pl.DataFrame({"item_id": ["007", "x", None, "1", "2"], "country": ["JP", "JP", "JP", None, ""]})
    engine.put("candidates", candidates)
    engine.put("countries", pl.concat([countries, strays, again]))
    assert in_order(selected(db, engine).cast(pl.Int64)) == lists_of(db, "fair")


@pytest.mark.parametrize("ranks", [None, "only"])
def test_an_empty_table_of_prices_stops_the_query(copy_of, engine, ranks, tmp_path, request):
    """A planner that skips what joins no rows could skip the check too, and give no lists."""
    if engine.dialect == "spark":
        request.getfixturevalue("compiling_spark")
    db, tables = copy_of(fit, "ranks alone" if ranks else "countries, guard rails")
    if ranks:
        db.load_segments(tables["segments"])
        db.rerank("plain", into="fair", basis="items", per_segment=True, replace=True)
    engine.put_all(tables)
    engine.put("prices", worlds.prices_of(db, "fair", tmp_path).clear())
    with pytest.raises(Exception, match="geofair: the table of prices does not hold exactly"):
        selected(db, engine, prices="prices")
    if engine.dialect == "postgres":  # It computes the whole step, and its check, for any column.
        return
    # With a null setting, a filter below the check could end the query first, and only now and then.
    steps = db.sql("fair", dialect=engine.dialect, **NAMES, prices="prices").rpartition("\nselect user_id")[0]
    settings = engine.run(f"{steps} select min_score, price_step, lowest, widest_tie from geofair_fit")
    assert settings.height == 1 and None not in settings.row(0)


@pytest.mark.parametrize(
    ("table", "rows", "message"),
    [
        ("candidates", [(5, 999, None)], "user 5 has a score that is null, NaN or infinite"),
        ("countries", [(5, "USA", 9)], "the country USA is not an ISO 3166-1 alpha-2 code"),
        ("segments", [(5, "one"), (5, "two")], "user 5 has several segments"),
    ],
)
def test_a_row_that_a_load_would_refuse_stops_the_query(copy_of, engine, table, rows, message):
    db, tables = copy_of(fit_per_segment) if table == "segments" else copy_of(fit, "countries, guard rails")
    engine.put_all(tables)
    engine.put(table, pl.concat([tables[table], pl.DataFrame(rows, tables[table].schema, orient="row")]))
    with pytest.raises(Exception, match=f"geofair: {message}"):
        selected(db, engine)


def with_other_ids(rows):
    return rows.with_columns(pl.col("item_id") + 1000)


@pytest.mark.parametrize("prices", [None, "prices"])
@pytest.mark.parametrize(
    ("case", "table", "message"),
    [
        ("countries, guard rails", "candidates", "has a country"),
        ("overlapping groups of items", "genres", "is in the table of groups"),
    ],
)
def test_ids_that_match_no_label_stop_the_query(copy_of, engine, case, table, message, prices, tmp_path):
    db, tables = copy_of(fit, case)
    tables["prices"] = worlds.prices_of(db, "fair", tmp_path)
    engine.put_all(tables | {table: with_other_ids(tables[table])})
    with pytest.raises(Exception, match=f"geofair: no item of the candidates {message}. Make the ids agree"):
        selected(db, engine, prices=prices)


def test_one_labelled_candidate_is_enough_and_no_candidates_are_no_fault(copy_of, duckdb):
    db, tables = copy_of(fit, "countries, guard rails")
    duckdb.put_all(tables)
    candidates, countries = tables["candidates"], tables["countries"]
    labelled = candidates.join(countries, on="item_id", how="semi").head(1).with_columns(score=-99.0)
    duckdb.put("candidates", pl.concat([with_other_ids(candidates), labelled]))
    assert selected(db, duckdb)["user_id"].n_unique() == 120
    duckdb.put("candidates", candidates.clear())
    assert selected(db, duckdb).is_empty()

    # Ids that match are of no use without a country.
    duckdb.put_all(tables | {"countries": countries.with_columns(country=pl.lit(""))})
    with pytest.raises(Exception, match="geofair: no item of the candidates has a country"):
        selected(db, duckdb)


def test_candidates_may_all_be_in_rest_if_their_ids_are_known(copy_of, duckdb):
    db, tables = copy_of(fit, "overlapping groups of items")
    in_rest = tables["candidates"].join(tables["genres"], on="item_id", how="anti")
    duckdb.put_all(tables | {"candidates": in_rest})
    assert selected(db, duckdb)["user_id"].n_unique() == in_rest["user_id"].n_unique()
    duckdb.put("candidates", with_other_ids(in_rest))
    with pytest.raises(Exception, match="geofair: no item of the candidates is in the table of groups"):
        selected(db, duckdb)


def test_a_name_that_looks_like_a_step_stays_a_name(db, engine):
    tables = worlds.tables()
    db.load_countries(tables["countries"])
    db.load_groups(pl.DataFrame({"group_name": LIKE_A_STEP, "country": ["FR", "DE"]}), scheme="bloc")
    db.load_candidates(tables["candidates"], run="plain")
    assert db.rerank("plain", into="fair", scheme="bloc").lists_changed > 20
    engine.put_all({name: tables[name] for name in ("candidates", "countries")})
    assert in_order(selected(db, engine)) == lists_of(db, "fair")


@pytest.mark.parametrize("prices", [None, "prices"])
def test_segments_that_list_none_of_the_users_stop_the_query(db, engine, prices, tmp_path):
    tables = worlds.tables(users=40, depth=30)
    db.load_countries(tables["countries"])
    db.load_segments(tables["segments"])
    db.load_candidates(tables["candidates"], run="plain")
    db.rerank("plain", into="fair", per_segment=True)
    tables["prices"] = worlds.prices_of(db, "fair", tmp_path)
    names = {name: name for name in ("candidates", "countries", "segments")}
    query = db.sql("fair", dialect=engine.dialect, prices=prices, **names)
    engine.put_all(tables | {"segments": tables["segments"].with_columns(pl.col("user_id") + 1000)})
    with pytest.raises(Exception, match="geofair: the table of segments lists none of the users"):
        engine.run(query)

    # Users who are listed without a segment are truly unassigned.
    unassigned = tables["segments"].filter(pl.col("segment").is_null())
    engine.put("segments", unassigned)
    engine.put("candidates", tables["candidates"].join(unassigned, on="user_id", how="semi"))
    expected = [row for row in lists_of(db, "fair") if row[0] in unassigned["user_id"]]
    assert expected and in_order(engine.run(query)) == expected
