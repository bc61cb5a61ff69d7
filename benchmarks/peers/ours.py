"""Our re-ranker: on arrays in memory, as the peers are, and from a table in a file to a committed table."""

from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

import geofair_db
from benchmarks.peers.problem import Problem

DATABASE, ITEMS = "ours.duckdb", "items.parquet"
K = 10


def load(folder: Path, labels: pl.DataFrame, candidates: pl.DataFrame) -> None:
    """Store the candidates under their own ids. The file has no ratings, since the peers get none."""
    labels.select("item_id", "item", "country").write_parquet(folder / ITEMS)
    with geofair_db.connect(folder / DATABASE) as db:
        db.load_countries(labels.select("item_id", "country"), coproductions="first")
        db.load_candidates(candidates, run="plain", k=K, order="score")


class InMemory:
    """Calls `geofair_db.rerank` with its defaults, on arrays as implicit returns them."""

    def __init__(self, folder: Path, scheme: str) -> None:
        problem, self.scheme, self.db = Problem.load(folder), scheme, geofair_db.connect(":memory:")
        labels = pl.read_parquet(folder / ITEMS).select("country", item_id="item")
        self.db.load_countries(labels, coproductions="first")
        lengths = np.diff(problem.starts)
        real = np.arange(lengths.max()) < lengths[:, None]
        self.arrays = ids, scores = np.full(real.shape, -1, np.int32), np.full(real.shape, -np.inf)
        ids[real], scores[real] = problem.item, problem.score

    def rerank(self) -> np.ndarray:
        """Return k item numbers for each user."""
        return geofair_db.rerank(self.arrays, self.db, scheme=self.scheme)

    def lists(self, result: np.ndarray) -> np.ndarray:
        """Return them as they are."""
        return result


class Stored:
    """Calls `rerank` with its defaults on the file that `load` made."""

    def __init__(self, folder: Path, scheme: str) -> None:
        self.folder, self.scheme = folder, scheme
        self.names = (f"{scheme}_{number}" for number in count())

    def rerank(self) -> str:
        """Open the file, write a new run and close the file. Return the run's name."""
        with geofair_db.connect(self.folder / DATABASE) as db:
            db.rerank("plain", into=(run := next(self.names)), scheme=self.scheme)
        return run

    def lists(self, run: str) -> np.ndarray:
        """Read a run back from the file, as k item numbers for each user."""
        with geofair_db.connect(self.folder / DATABASE) as db:
            shown = db.lists(run)
        numbered = shown.join(pl.read_parquet(self.folder / ITEMS), on="item_id", maintain_order="left")
        return numbered["item"].to_numpy().reshape(-1, K)
