"""Candidates whose scores are probabilities, and all the ways in which Python makes lists of them."""

import json
import warnings
from dataclasses import replace

import numpy as np
import polars as pl

import geofair_db
from geofair_db import Prices
from geofair_db.store.store import ArrowStream
from tests.cases import lists_of
from tests.reranking.test_stored_prices import ported

SCORE = pl.col("score")


def rescored(case, score):
    return replace(case, candidates=case.candidates.with_columns(score=score))


def as_probabilities(case):
    """Take the scores as logits, whose level differs by user."""
    level = pl.col("user_id").rank("dense") % 7
    return rescored(case, 1 / (1 + (level - SCORE).exp()))


def with_zeros(case, seed):
    """Score a third of the rows 0, and nearly all of some users', so that zeros reach their plain lists."""
    share = pl.when(pl.col("user_id").rank("dense") % 5 == 0).then(0.93).otherwise(0.33)
    draws = pl.Series(np.random.default_rng(seed).random(case.candidates.height))
    return rescored(case, pl.when(share > draws).then(0.0).otherwise(SCORE))


def labels_of(case):
    countries = ["|".join(own) for own in case.countries.values()]
    return pl.DataFrame({"item_id": list(case.countries), "country": countries})


def as_lists(rows):
    by_user = rows.sort("rank").group_by("user_id").agg("item_id")
    return dict(by_user.rows())


def selected(db, case, prices=None, run="fair"):
    """Return the lists that the SELECT gives in DuckDB, with its prices as constants or in this table."""
    with geofair_db.connect(":memory:") as warehouse:
        tables = {"candidates": case.candidates, "countries": labels_of(case), "prices": prices}
        tables["countries"] = (
            tables["countries"].with_columns(pl.col("country").str.split("|")).explode("country")
        )
        for name, rows in tables.items():
            if rows is not None:
                warehouse.con.register(name, ArrowStream(rows))
        names = {name: name for name, rows in tables.items() if rows is not None}
        return as_lists(pl.DataFrame(warehouse.con.sql(db.sql(run, dialect="duckdb", **names))))


def exported(db, folder, run="fair"):
    db.export(run, folder / "prices.parquet", prices=True, replace=True)
    return pl.read_parquet(folder / "prices.parquet")


def served(prices, case):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "These scores, from")
        return {user: prices.rerank(user, *zip(*pairs, strict=True)) for user, pairs in case.ranked().items()}


def assert_all_paths_agree(db, case, folder, **options):
    """Check the run "fair", which was made from `case` with these options, against every other path."""
    lists = lists_of(db, "fair")
    text = db.prices("fair").to_json()
    assert served(Prices.from_json(text), case) == lists
    prices = json.loads(text)
    for user, pairs in case.ranked().items():
        assert ported(prices, user, *zip(*pairs, strict=True), None) == list(map(str, lists[user]))
    db.rerank("plain", into="again", prices_from="fair")
    assert lists_of(db, "again") == lists
    assert selected(db, case) == lists
    assert selected(db, case, exported(db, folder)) == lists
    assert as_lists(geofair_db.repair(case.candidates, db, order="score", **options).lists) == lists
