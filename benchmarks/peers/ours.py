"""Our re-ranker, from a table in a file to a committed table in that file."""

from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

import geofair_db

DATABASE, ITEMS = "ours.duckdb", "items.parquet"
K = 10


def load(folder: Path, labels: pl.DataFrame, candidates: pl.DataFrame) -> None:
    """Store the candidates under their own ids. The file has no ratings, since the peers get none."""
    labels.select("item_id", "item").write_parquet(folder / ITEMS)
    with geofair_db.connect(folder / DATABASE) as db:
        db.load_countries(labels.select("item_id", "country"), coproductions="first")
        db.load_candidates(candidates, run="plain", k=K, order="score")


class Ours:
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
        with geofair_db.connect(self.folder / DATABASE) as db, db.reading():
            shown = db.frame("select item_id from top_k where run = ? order by user_id, rank", [run])
        numbered = shown.join(pl.read_parquet(self.folder / ITEMS), on="item_id", maintain_order="left")
        return numbered["item"].to_numpy().reshape(-1, K)
