"""The short query, on every engine, against the lists that `rerank` made in NumPy."""

import random

import polars as pl
import pytest

from geofair_db.solver import log_odds, ties
from geofair_db.warehouse import templates
from geofair_db.warehouse.dialects import DIALECTS
from tests.engines import test_same_lists as same_lists
from tests.engines import worlds
from tests.engines.policies import POLICIES
from tests.engines.worlds import ODD, in_order, item_prices_of, lists_of

NAMES = {"candidates": "candidates", "item_prices": "item_prices", "segments": "segments"}


def fit_policy(db, name, ids):
    case = POLICIES[name]
    tables = case.tables(text_ids=False)
    if ids == "text":
        tables = {name: worlds.with_text_ids(frame) for name, frame in tables.items()}
    case.load(db, tables)
    assert db.rerank("plain", into="fair", **case.asked).lists_changed > 20
    return tables | {"segments": db.frame("from geofair_segments")}


def fit_per_segment(db):
    tables = worlds.tables(users=40, depth=30)
    db.load_countries(tables["countries"])
    db.load_segments(tables["segments"])
    db.load_candidates(tables["candidates"], run="plain")
    assert db.rerank("plain", into="fair", per_segment=True).lists_changed > 10
    db.rerank("plain", into="shorter", per_segment=True, k=5)
    db.rerank("plain", into="continents", per_segment=True, scheme="continent")
    return tables


def selected(db, engine, tables, folder, **options):
    """Run the query of the run "fair", on its prices unless `tables` has others."""
    tables = {"item_prices": item_prices_of(db, "fair", folder)} | tables
    engine.put_all({name: tables[name] for name in NAMES})
    return in_order(engine.run(db.sql("fair", dialect=engine.dialect, **NAMES, **options)))


def assert_lists_of_rerank(db, engine, tables, folder):
    users = tables["candidates"]["user_id"].unique().sort().to_list()
    if engine.dialect == "bigquery":
        # The evaluator compares all pairs of rows in a join, so it gets only some of the users.
        users = users[:20]
        is_kept = pl.col("user_id").is_in(users)
        tables = tables | {name: tables[name].filter(is_kept) for name in ("candidates", "segments")}
    expected = [row for row in lists_of(db, "fair") if row[0] in users]
    assert expected != [row for row in lists_of(db, "plain") if row[0] in users]
    assert selected(db, engine, tables, folder) == expected


@pytest.mark.parametrize("ids", ["integer", "text"])
@pytest.mark.parametrize("name", POLICIES)
def test_every_policy_gives_the_lists_of_rerank(copy_of, any_engine, name, ids, tmp_path):
    db, tables = copy_of(fit_policy, name, ids)
    assert_lists_of_rerank(db, any_engine, tables, tmp_path)


@pytest.mark.parametrize("case", same_lists.CASES)
def test_every_order_of_candidates_gives_the_lists_of_rerank(copy_of, any_engine, case, tmp_path):
    db, tables = copy_of(same_lists.fit, case)
    assert_lists_of_rerank(db, any_engine, tables, tmp_path)


@pytest.mark.parametrize("seed", range(16))
def test_any_mix_of_options_gives_the_same_lists(db, duckdb, seed, tmp_path):
    pick = random.Random(seed).choice
    loss = pick(["score", "score", "relative", "log-odds"])
    tables = worlds.tables(
        users=60, depth=80, seed=seed, text_ids=pick([True, False]), scores=pick(["fine", "whole", "shared"])
    )
    candidates, score = tables["candidates"], pl.col("score")
    if loss != "score":
        candidates = candidates.with_columns(
            score=pl.when(score > -1).then(1 / (1 + (-score).exp())).otherwise(0)
        )
    ranks = pick([None, None, "too", "only"] if loss == "score" else [None, "too"])
    if ranks:
        candidates = worlds.with_ranks(candidates, scores=ranks == "too")
    db.load_countries(tables["countries"])
    db.load_segments(tables["segments"])
    db.load_candidates(candidates, run="plain", order="rank" if ranks else "score")
    db.rerank(
        "plain",
        into="fair",
        loss=loss,
        scheme=pick(["majority", "continent", "country"]),
        protect_top=pick([0, 0, 1, 30]),
        max_changes=pick([None, None, 0, 2]),
        k=pick([1, 5, 10, 20]),
        per_segment=pick([True, False]),
        passes=pick(["both", "visibility"]),
    )
    assert selected(db, duckdb, tables | {"candidates": candidates}, tmp_path) == lists_of(db, "fair")


def test_ranks_that_stand_in_for_scores_keep_their_masks(db, any_engine, tmp_path):
    tables = worlds.tables(users=40)
    ranked = worlds.with_ranks(tables["candidates"], scores=True)
    # These scores do not follow the ranks, so they serve only as masks.
    tables["candidates"] = ranked.with_columns(score=(pl.col("item_id") + pl.col("user_id")) % 4 / 1)
    db.load_countries(tables["countries"])
    db.load_candidates(tables["candidates"], run="plain", order="rank", min_score=1)
    assert db.rerank("plain", into="fair", order="rank").lists_changed > 10
    assert_lists_of_rerank(db, any_engine, tables, tmp_path)


def test_hashes_log_odds_and_texts_are_those_of_python(any_engine):
    """A small world could give the right lists with a hash or a logarithm that is slightly off."""
    dialect = DIALECTS[any_engine.dialect]
    names = ["7", "007", *ODD, "a\nb\u2028"]
    scores = pl.Series([0, 1e-200, 1e-9, 1 - 1e-9, 1, *(n / 997 for n in range(1, 997))], dtype=pl.Float64)
    any_engine.put("names", pl.DataFrame({"name": names}))
    any_engine.put("scores", pl.DataFrame({"score": scores, "odds": log_odds.log_odds(scores.to_numpy())}))

    hashed = templates.render(dialect, "text_hash", "name")
    spelt = ", ".join(map(dialect.constant, names))
    found = any_engine.run(f"select name, {hashed} as hashed from names where name in ({spelt})")
    assert dict(found.rows()) == dict(zip(names, ties.text_hashes(names).tolist(), strict=True))
    odds = templates.render(dialect, "log_odds", "score")
    assert any_engine.run(f"select count(*) as equal from scores where {odds} = odds").item() == len(scores)


def appended(frame, *rows):
    return pl.concat([frame, pl.DataFrame(list(rows), frame.schema, orient="row")])


NOT_WHOLE = "the table of prices does not hold exactly the rows of one export"
BAD_SCORE = "user 99 has a score that is null, NaN or infinite"
NAN_FOR_ALL = [(99, item, float("nan")) for item in range(30)]
# The table to change, the change, and the message.
FAULTS = {
    "empty": ("item_prices", lambda rows: rows.clear(), NOT_WHOLE),
    "two exports": ("item_prices", lambda rows: pl.concat([rows, rows]), NOT_WHOLE),
    "other ids": (
        "candidates",
        same_lists.with_other_ids,
        "the table of prices lists no item of the candidates",
    ),
    "other user ids": (
        "segments",
        lambda rows: rows.with_columns(pl.col("user_id") + 1000),
        "the table of segments lists none of the users",
    ),
    "a new segment": (
        "segments",
        lambda rows: rows.with_columns(pl.col("segment").fill_null("Peru")),
        r"user \d+ is in the segment peru, which has no prices",
    ),
    "two segments": (
        "segments",
        lambda rows: appended(rows, (5, ODD[0]), (5, ODD[1])),
        "user 5 has several segments",
    ),
    "a null score": (
        "candidates",
        lambda rows: appended(rows, (99, 50, None), *((99, item, 1.0) for item in range(30))),
        BAD_SCORE,
    ),
    "only NaN": ("candidates", lambda rows: appended(rows, *NAN_FOR_ALL), BAD_SCORE),
    "no user": (
        "candidates",
        lambda rows: appended(rows, (None, 1, 1.0)),
        "user null has a row without an id",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_the_query(copy_of, any_engine, fault, tmp_path, request):
    if any_engine.dialect == "spark" and fault == "empty":
        # Planning again after each stage, Spark could skip the check along with a join that has no rows.
        request.getfixturevalue("compiling_spark")
    db, tables = copy_of(fit_per_segment)
    tables["item_prices"] = item_prices_of(db, "fair", tmp_path)
    table, change, message = FAULTS[fault]
    with pytest.raises(Exception, match=f"geofair: {message}"):
        selected(db, any_engine, tables | {table: change(tables[table])}, tmp_path)


def test_a_table_of_another_policy_stops_the_query(copy_of, any_engine, tmp_path):
    db, tables = copy_of(fit_per_segment)
    tables["item_prices"] = item_prices_of(db, "shorter", tmp_path)
    with pytest.raises(Exception, match="prices is for another policy: item prices 1, k=5, per_segment=true"):
        selected(db, any_engine, tables, tmp_path)


def test_a_score_that_is_no_probability_stops_the_query_at_any_rank(copy_of, any_engine, tmp_path):
    db, tables = copy_of(fit_policy, "log-odds of tied probabilities, with zeros, ones and masks", "integer")
    few = tables["candidates"].filter(pl.col("user_id") < 3)
    tables["candidates"] = appended(few, (1, 999, -0.25))
    with pytest.raises(Exception, match="geofair: user 1 has a score that is not between 0 and 1"):
        selected(db, any_engine, tables, tmp_path)


def test_other_schemes_lost_rows_and_changed_ids_stop_the_query(copy_of, duckdb, tmp_path):
    db, tables = copy_of(fit_per_segment)
    rows = item_prices_of(db, "fair", tmp_path)
    wrong_tables = [
        (item_prices_of(db, "continents", tmp_path), "another policy: .* scheme=continent"),
        (pl.concat([rows, item_prices_of(db, "shorter", tmp_path)]), NOT_WHOLE),
        (rows[1:], NOT_WHOLE),
        (rows[:-1], NOT_WHOLE),
        (rows.with_columns(pl.col("name").replace("12", "012")), NOT_WHOLE),
    ]
    for wrong, message in wrong_tables:
        with pytest.raises(Exception, match=message):
            selected(db, duckdb, tables | {"item_prices": wrong}, tmp_path)


@pytest.mark.parametrize("fallback", ["plain", ODD[0]])
def test_a_fallback_serves_a_segment_without_prices(copy_of, any_engine, fallback, tmp_path):
    db, tables = copy_of(fit_per_segment)
    segment = pl.when(pl.col("user_id") < 20).then(pl.lit("Peru")).otherwise("segment")
    segments = tables["segments"].with_columns(segment=segment)
    prices, expected = db.prices("fair"), []
    for user, name in segments.rows():
        rows = tables["candidates"].filter(user_id=user)
        options = {"segment": name or "unassigned", "fallback": fallback}
        items = prices.rerank(user, rows["item_id"].to_list(), rows["score"].to_numpy(), **options)
        expected += [(user, item, rank) for rank, item in enumerate(items, 1)]
    assert expected != lists_of(db, "fair")

    tables["segments"] = segments.with_columns(segment=" " + pl.col("segment").str.to_uppercase())
    assert selected(db, any_engine, tables, tmp_path, fallback=fallback) == expected


def test_other_types_give_the_same_lists_and_no_candidates_give_none(db, any_engine, tmp_path):
    tables = worlds.tables(users=40)
    negative = tables["candidates"].with_columns(pl.col("score") - 2)
    narrow = negative.cast({"item_id": pl.Int32, "user_id": pl.Int32, "score": pl.Float32})
    db.load_countries(tables["countries"])
    db.load_candidates(narrow, run="plain")
    db.rerank("plain", into="fair")
    # A column that takes no nulls, as in ClickHouse, is loaded with zeros in their place.
    tables["item_prices"] = item_prices_of(db, "fair", tmp_path).fill_null(0)
    assert_lists_of_rerank(db, any_engine, tables | {"candidates": narrow}, tmp_path)
    assert selected(db, any_engine, tables | {"candidates": narrow.clear()}, tmp_path) == []


def test_clickhouse_keeps_its_settings_inside_another_query(copy_of, clickhouse, tmp_path):
    db, tables = copy_of(same_lists.fit, "countries, guard rails")
    selected(db, clickhouse, tables, tmp_path)
    query = db.sql("fair", dialect="clickhouse", **NAMES)
    clickhouse.execute(
        f"create or replace view viewed as {query}",
        f"create or replace table stored engine Memory as {query}",
    )
    for source in ("viewed", "stored", f"({query})"):
        assert in_order(clickhouse.run(f"select * from {source}")) == lists_of(db, "fair")
