"""Every engine makes the same of probabilities, and Spark judges them by all rows, not by its sample."""

import numpy as np
import polars as pl
import pytest

from geofair_db import InputError
from geofair_db.engines import spark as on_spark
from geofair_db.solver.log_odds import log_odds
from geofair_db.warehouse.dialects import DIALECTS
from geofair_db.warehouse.templates import render
from tests.engines import worlds
from tests.engines.policies import NAMES, POLICIES, hidden, probabilities

SCORE = pl.col("score")
# Of the 120 users, a sample of this many rows has about 20. User 50 is not among them.
SMALL_SAMPLE = 800


def with_score(candidates, user, score):
    """Give another score to a user's lowest candidate, which in ranked candidates is the last."""
    is_lowest = pl.col("rank") == pl.max("rank") if "rank" in candidates else SCORE.rank("ordinal") == 1
    is_chosen = (pl.col("user_id") == user) & is_lowest.over("user_id")
    return candidates.with_columns(score=pl.when(is_chosen).then(score).otherwise(SCORE))


def test_an_engine_gives_every_bit_of_the_log_odds_that_python_gives(engine):
    draws = np.random.default_rng(0).normal(0, 8, 20_000)
    scores = np.sort(np.concatenate([1 / (1 + np.exp(draws)), np.arange(1001) / 1000, [1e-305]]))
    engine.put("given", pl.DataFrame({"score": scores}))
    base = render(DIALECTS[engine.dialect], "log_odds", "score")
    found = engine.run(f"select {base} as base from given order by score")
    assert (found["base"].to_numpy() == log_odds(scores)).all()


@pytest.mark.parametrize(
    "name",
    [
        "log-odds of tied probabilities, with zeros, ones and masks",
        "log-odds below editors' picks of any score, with zeros",
    ],
)
def test_the_select_stops_at_a_score_that_could_reach_no_list(copy_of, engine, name):
    db, tables = copy_of(POLICIES[name].fitted)
    engine.put_all(tables | {"candidates": with_score(tables["candidates"], 50, -0.25)})
    with pytest.raises(Exception, match="geofair: user 50 has a score that is not between 0 and 1"):
        engine.run(db.sql("fair", dialect=engine.dialect, **NAMES))


@pytest.mark.xdist_group("spark")
def test_spark_goes_by_scores_outside_its_sample(spark):
    tables = worlds.tables()
    # With this bias, the targets make it worth promoting a zero.
    is_american = pl.col("item_id").is_in(tables["countries"].filter(country="US")["item_id"].implode())
    candidates = hidden(probabilities(tables["candidates"].with_columns(SCORE + 2 * is_american)))
    options = {"order": "score", "sample_rows": SMALL_SAMPLE, "precision": 0.02, "scheme": "country"}

    def zeros_shown(rows):
        repaired = on_spark.repair(spark.frame(rows), tables["countries"], **options)
        assert repaired.sampled_users < 40
        return repaired.lists.where("model_score = 0").count()

    zeros_in_plain_lists = candidates.filter(
        SCORE.rank("ordinal", descending=True).over("user_id") <= 10, score=0
    )
    assert zeros_shown(candidates) == zeros_in_plain_lists.height
    assert zeros_shown(with_score(candidates, 50, -0.25)) > zeros_in_plain_lists.height
    for wrong in (-0.25, 1.25):
        with pytest.raises(InputError, match="between 0 and 1, and the frame has others"):
            on_spark.repair(
                spark.frame(with_score(candidates, 50, wrong)),
                tables["countries"],
                loss="log-odds",
                **options,
            )


@pytest.mark.xdist_group("spark")
def test_spark_recommends_log_odds_and_names_the_rule_on_zeros(spark):
    tables = worlds.tables()
    labels = tables["countries"]
    is_japanese = pl.col("item_id").is_in(labels.filter(country="JP")["item_id"].implode())
    candidates = probabilities(tables["candidates"]).with_columns(
        score=pl.when(is_japanese).then(0.0).otherwise(SCORE**3)
    )
    with pytest.warns(UserWarning) as caught:
        on_spark.rerank(spark.frame(candidates), labels, scheme="country", order="score")
    said = [str(warning.message) for warning in caught]
    assert any(line.startswith('Out of reach: "JP"') and "exactly 0" in line for line in said)
    assert any('try loss="log-odds"' in line for line in said)
