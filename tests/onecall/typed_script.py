"""A user's script. mypy checks the types that it asserts, and test_editors.py runs it."""

from typing import assert_type

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse

import geofair_db
from geofair_db import Repaired

scores = np.random.default_rng(0).normal(size=(20, 30))
items = np.arange(30)
groups = {item: "head" if item < 10 else "tail" for item in range(30)}
columns = {"user_id": np.repeat(np.arange(20), 30), "item_id": np.tile(items, 20), "score": scores.ravel()}
in_polars = pl.DataFrame(columns)
in_pandas = pd.DataFrame(columns)
test = scipy.sparse.csr_array(scores > 1)

results = [
    (assert_type(geofair_db.rerank(in_polars, groups=groups, k=5), pl.DataFrame), pl.DataFrame),
    (assert_type(geofair_db.rerank(in_polars.lazy(), groups=groups), pl.LazyFrame), pl.LazyFrame),
    (assert_type(geofair_db.rerank(in_pandas, groups=pd.Series(groups)), pd.DataFrame), pd.DataFrame),
    (assert_type(geofair_db.rerank((items, scores), groups=groups), np.ndarray), np.ndarray),
    (assert_type(geofair_db.repair(scores, groups=groups, test=test).lists, np.ndarray), np.ndarray),
    (assert_type(geofair_db.repair(in_pandas, groups=groups), Repaired[pd.DataFrame]), Repaired),
    (assert_type(geofair_db.measure(scores, groups=groups), pl.DataFrame), pl.DataFrame),
    (assert_type(geofair_db.measure(in_polars.lazy(), groups=groups), pl.DataFrame), pl.DataFrame),
    (assert_type(geofair_db.measure(in_pandas, groups=groups, score="score"), pd.DataFrame), pd.DataFrame),
    (assert_type(geofair_db.frontier(in_pandas, groups=groups, steps=1), pd.DataFrame), pd.DataFrame),
]


def never_run() -> None:
    """Each `ignore` stands for an error that mypy must find, since it reports one that is unused."""
    assert_type(geofair_db.rerank("candidates.csv", "countries.csv", sheet={"countries": 2}), pl.DataFrame)
    geofair_db.rerank(in_polars, groups=groups, protect_to=1)  # type: ignore[call-overload]
    geofair_db.rerank(in_polars, groups=groups, passes="neither")  # type: ignore[call-overload]
    geofair_db.rerank(scores, groups=groups).select("item_id")  # type: ignore[attr-defined]
