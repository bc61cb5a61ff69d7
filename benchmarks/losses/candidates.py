"""Split a data set, train a model, and give its candidates' scores in the forms that services have."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import scipy.optimize
import scipy.sparse
import scipy.special

import geofair_db
from geofair_db.study.datasets import Dataset

DEPTH = 500
TEST_SHARE = 0.2
# The calibration curve has a point for each of this many ranges of scores, which narrow towards the top.
CALIBRATION_POINTS = 40


@dataclass(frozen=True)
class Split:
    """Every rating counts as an interaction. `seen` and `held_out` are users x items."""

    # The labels, with each item's column as its id.
    countries: pl.DataFrame
    seen: scipy.sparse.csr_matrix
    held_out: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Load the data set, and hold out a random fifth of each user's ratings."""
        with geofair_db.connect(":memory:") as db:
            dataset.load(db, "split")
            pairs = db.frame("select distinct user_id, item_id from ratings order by all")
            labels = db.frame("select item_id, country from geofair_item_countries")
        pairs = pairs.sample(fraction=1, shuffle=True, seed=0).select(
            user=pl.col("user_id").rank("dense") - 1,
            item=pl.col("item_id").rank("dense") - 1,
            item_id="item_id",
            is_test=pl.int_range(1, pl.len() + 1).over("user_id") <= TEST_SHARE * pl.len().over("user_id"),
        )
        columns = pairs.select("item_id", "item").unique()
        countries = labels.join(columns, on="item_id").select("country", item_id="item")
        shape = (pairs["user"].n_unique(), columns.height)

        def matrix(rows: pl.DataFrame) -> scipy.sparse.csr_matrix:
            places = (rows["user"].to_numpy(), rows["item"].to_numpy())
            return scipy.sparse.csr_matrix((np.ones(rows.height, np.float32), places), shape)

        held_out = matrix(pairs.filter("is_test")).astype(bool).toarray()
        return cls(countries, matrix(pairs.filter(~pl.col("is_test"))), held_out)


@dataclass(frozen=True)
class Candidates:
    """Each user's best unseen items, best first. The arrays are users x candidates."""

    items: np.ndarray
    scores: np.ndarray
    # Whether the item is among the user's held-out ratings.
    hits: np.ndarray

    @classmethod
    def of(cls, model: Callable[..., np.ndarray], split: Split, cache: Path | None) -> Self:
        """Train a model, unless the file `cache` has its candidates."""
        if cache and cache.exists():
            return cls(**np.load(cache))
        scores = model(split.seen)
        scores[split.seen.nonzero()] = -np.inf
        items = np.argpartition(-scores, DEPTH, axis=1)[:, :DEPTH]
        items = np.take_along_axis(items, np.argsort(-np.take_along_axis(scores, items, 1), kind="stable"), 1)
        found = cls(
            items=items,
            scores=np.take_along_axis(scores, items, axis=1).astype(float),
            hits=np.take_along_axis(split.held_out, items, axis=1),
        )
        if cache:
            np.savez(cache, **vars(found))
        return found

    def softmax(self, temperature: float = 1.0) -> np.ndarray:
        return scipy.special.softmax(self.scores / temperature, axis=1)

    def sigmoid(self) -> np.ndarray:
        """Return the logistic regression of the hits on the scores, as a model of clicks would give."""
        features = np.stack([self.scores.ravel(), np.ones(self.scores.size)], axis=1)
        hits = self.hits.ravel()

        def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits = features @ weights
            loss = np.mean(np.logaddexp(0, logits) - hits * logits)
            return float(loss), (scipy.special.expit(logits) - hits) @ features / len(hits)

        slope, offset = scipy.optimize.minimize(loss_and_gradient, np.zeros(2), jac=True).x
        return scipy.special.expit(slope * self.scores + offset)

    def calibrated(self) -> np.ndarray:
        """Return the rate of hits at each score, from an isotonic regression. No sigmoid is assumed."""
        shares_above = np.geomspace(1, 1e-4, CALIBRATION_POINTS)
        edges = np.quantile(self.scores, 1 - shares_above)
        bin_of = np.searchsorted(edges, self.scores.ravel(), "right") - 1
        counts = np.bincount(bin_of)
        rates = np.bincount(bin_of, self.hits.ravel()) / counts
        centres = np.bincount(bin_of, self.scores.ravel()) / counts
        rising = scipy.optimize.isotonic_regression(rates, weights=counts).x
        return np.interp(self.scores, [edges[0], *centres], [rising[0] / 2, *rising])

    def rescaled(self) -> np.ndarray:
        """Return scores that only look like probabilities: the lowest of all becomes 0, and the highest 1."""
        return (self.scores - self.scores.min()) / np.ptp(self.scores)
