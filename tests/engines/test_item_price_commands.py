"""What `export --item-prices` writes, and what `sql --item-prices` says and refuses."""

import polars as pl
import pytest
import sqlglot
from sqlglot import exp

from geofair_db import InputError
from geofair_db.warehouse.dialects import DIALECTS
from tests.engines import worlds
from tests.engines.test_item_prices import NAMES, fit_policy
from tests.engines.worlds import in_order, item_prices_of, lists_of

NEW_DIALECTS = [name for name, dialect in DIALECTS.items() if not dialect.reads_labels]


def fill(db):
    tables = worlds.tables()
    db.load_countries(tables["countries"])
    db.load_candidates(tables["candidates"], run="plain")
    db.rerank("plain", into="fair")
    return tables


def test_the_table_grows_with_patterns_and_not_with_items_times_segments(world, tmp_path):
    db, tables = world
    db.load_segments(pl.DataFrame({"user_id": range(120), "segment": [f"s{n % 6}" for n in range(120)]}))
    db.rerank("plain", into="segmented", per_segment=True)
    counts = dict(item_prices_of(db, "segmented", tmp_path)["kind"].value_counts().rows())
    # An item is American for 0, 1/3, 1/2 or all of it, or has no country.
    assert counts == {"fit": 1, "price": 5 * 6, "item": tables["countries"]["item_id"].n_unique()}


def test_a_new_fit_changes_the_table_and_not_the_query(world, duckdb, tmp_path):
    db, _ = world
    query, old_prices = db.sql("fair", dialect="duckdb", **NAMES), item_prices_of(db, "fair", tmp_path)
    # Unlike the first, this fit has ties, masks, zeros to hold and another majority.
    tables = worlds.tables(seed=1, scores="shared")
    masked = pl.when(pl.col("item_id") % 9 == 0).then(-1e9).otherwise(pl.col("score").clip(0))
    candidates = tables["candidates"].with_columns(score=masked)
    countries = tables["countries"].with_columns(pl.col("country").replace({"US": "JP", "JP": "US"}))
    db.load_countries(countries, replace=True)
    db.load_candidates(candidates, run="later", order="score")
    db.rerank("later", into="refitted")
    prices = item_prices_of(db, "refitted", tmp_path)
    for column in ("tie_slope", "holds_zeros", "min_score"):
        assert prices[column].max() > old_prices[column].max()

    assert db.sql("refitted", dialect="duckdb", **NAMES) == query
    duckdb.put_all({"candidates": candidates, "item_prices": prices})
    assert in_order(duckdb.run(query)) == lists_of(db, "refitted")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_ids_with_leading_zeros_survive_a_reader_that_guesses_types(db, duckdb, geofair, suffix, tmp_path):
    padded = pl.col("item_id").cast(pl.String).str.zfill(4)
    tables = {name: worlds.tables()[name].with_columns(padded) for name in ("candidates", "countries")}
    db.load_countries(tables["countries"])
    db.load_candidates(tables["candidates"], run="plain")
    db.rerank("plain", into="fair")
    file = tmp_path / f"prices.{suffix}"
    assert 'the prices of run "fair"' in str(db.export("fair", file, item_prices=True))
    duckdb.put("candidates", tables["candidates"])
    duckdb.execute(f"create table item_prices as from '{file}'")
    assert in_order(duckdb.run(db.sql("fair", dialect="duckdb", **NAMES))) == lists_of(db, "fair")


def test_a_label_for_007_is_not_taken_for_item_7(world, duckdb, tmp_path):
    db, tables = world
    countries = tables["countries"].cast({"item_id": pl.String})
    strays = countries.with_columns(item_id="0" + pl.col("item_id"), country=pl.lit("JP"))
    db.load_countries(pl.concat([countries, strays[:5]]), replace=True)
    db.rerank("plain", into="fair", replace=True)
    candidates = tables["candidates"].cast({"item_id": pl.String})
    duckdb.put_all({"candidates": candidates, "item_prices": item_prices_of(db, "fair", tmp_path)})
    assert in_order(duckdb.run(db.sql("fair", dialect="duckdb", **NAMES))) == lists_of(db, "fair")


@pytest.mark.xdist_group("postgres")
def test_the_table_goes_to_postgres_and_replaces_an_older_one(world, postgres):
    db, tables = world
    postgres.put("candidates", tables["candidates"])
    for replace in (False, True):
        db.export("fair", postgres.url, table="item_prices", item_prices=True, replace=replace)
    assert in_order(postgres.run(db.sql("fair", dialect="postgres", **NAMES))) == lists_of(db, "fair")
    with pytest.raises(InputError, match="holds something else"):
        db.export("fair", postgres.url, table="item_prices", prices=True, replace=True)


@pytest.mark.parametrize("dialect", NEW_DIALECTS)
def test_a_dialect_without_label_queries_says_what_to_do(world, dialect):
    db, _ = world
    with pytest.raises(InputError, match=r"Write that with `export` and item_prices="):
        db.sql("fair", dialect=dialect, candidates="candidates", countries="countries")
    with pytest.raises(InputError, match="Count the impressions there"):
        db.sql("fair", dialect=dialect, disparity=True, lists="lists", countries="countries")


def test_options_that_do_not_go_with_item_prices_are_refused(world, tmp_path):
    db, _ = world
    for option in ("countries", "groups", "catalogue", "prices"):
        with pytest.raises(InputError, match=f"{option}=.* does not go with item_prices=TABLE"):
            db.sql("fair", dialect="duckdb", **NAMES, **{option: "other"})
    with pytest.raises(InputError, match=r"item_prices=.* does not go with disparity"):
        db.sql("fair", dialect="duckdb", disparity=True, **NAMES)
    with pytest.raises(InputError, match="not both"):
        db.export("fair", tmp_path / "prices.csv", item_prices=True, prices=True)
    with pytest.raises(InputError, match="plain"):
        db.export("plain", tmp_path / "prices.csv", item_prices=True)
    with pytest.raises(InputError, match="has a step named"):
        db.sql("fair", dialect="trino", candidates="candidates", item_prices="geofair_prices")
    assert not list(tmp_path.iterdir())


def test_names_of_tables_are_quoted_as_each_engine_reads_them():
    assert DIALECTS["snowflake"].table('recs."Top 10"') == '"RECS"."Top 10"'
    assert DIALECTS["bigquery"].table("my-project.recs.top") == "`my-project`.`recs`.`top`"
    for dialect in ("bigquery", "clickhouse"):
        with pytest.raises(InputError, match="backslash"):
            DIALECTS[dialect].table("top\\")


@pytest.mark.parametrize(
    "name",
    [
        "three schemes in each segment, with traffic and rank weights",
        "relative loss below a protected top",
        "log-odds below editors' picks of any score, with zeros",
    ],
)
@pytest.mark.parametrize("ids", ["integer", "text"])
def test_the_query_for_snowflake_parses(copy_of, name, ids):
    """It has not run on Snowflake. This shows only that sqlglot can read it, and knows its functions."""
    db, _ = copy_of(fit_policy, name, ids)
    tree = sqlglot.parse_one(db.sql("fair", dialect="snowflake", **NAMES), "snowflake")
    assert tree.named_selects == ["user_id", "item_id", "rank"]
    unknown_to_sqlglot = {"hash", "mod"}
    if sqlglot.__version__.startswith("25."):
        unknown_to_sqlglot.add("substr")
    assert {call.name.lower() for call in tree.find_all(exp.Anonymous)} <= unknown_to_sqlglot
    own_tables = {table.name for table in tree.find_all(exp.Table)} - {step.alias for step in tree.ctes}
    assert {"CANDIDATES", "ITEM_PRICES"} <= own_tables <= {"CANDIDATES", "ITEM_PRICES", "SEGMENTS"}
