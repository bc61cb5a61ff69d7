"""Measure how far a floor is missed on all users, when its prices were fitted on a sample of them.

python -m benchmarks.samples DIR [--draws 60]       # DIR holds bpr.parquet and item_countries.csv

The file's users are the population. A sample is drawn from them with replacement, so it behaves like one
from a far larger population. A user who is drawn three times gets a traffic weight of 3.
"""

import argparse
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

import geofair_db

SIZES = (2_000, 8_000, 32_000)
DEPTH = 100
FLOOR = 0.3
TARGETS = pl.DataFrame({"scheme": "continent", "group_name": "Europe", "min_share": FLOOR})


def shortfall(db, warehouse, candidates: pl.DataFrame, sample: np.ndarray, file: Path) -> float:
    """Return by how much all users miss the floor, in visibility or exposure, under a sample's prices."""
    traffic = pl.Series("user_id", sample).value_counts(name="weight")
    rows = candidates.join(traffic, on="user_id", how="semi")
    db.load_candidates(rows, run="sample", traffic=traffic, replace=True)
    db.rerank("sample", into="fair", basis="quota", replace=True)
    db.export("fair", file, item_prices=True, replace=True)

    warehouse.read_parquet(str(file)).create_view("item_prices")
    query = db.sql("fair", dialect="duckdb", candidates="candidates", item_prices="item_prices")
    db.load_candidates(pl.DataFrame(warehouse.sql(query)), run="served", replace=True)
    europe = db.measure("served", scheme="continent", basis="quota").filter(group_name="Europe")
    return FLOOR - min(europe["visibility"].item(), europe["exposure"].item())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=60)
    arguments = parser.parse_args()
    candidates = pl.read_parquet(arguments.data / "bpr.parquet")
    candidates = candidates.filter(pl.col("score").rank("ordinal", descending=True).over("user_id") <= DEPTH)
    users = candidates["user_id"].unique().sort().to_numpy()
    random = np.random.default_rng(0)

    print("| Users in the sample | Shortfall in 19 of 20 draws | Largest | Draws within 0.002 |")
    print("|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name, geofair_db.connect(":memory:") as db:
        folder, warehouse = Path(name), duckdb.connect()
        candidates.write_parquet(folder / "candidates.parquet")
        warehouse.read_parquet(str(folder / "candidates.parquet")).create("candidates")
        db.load_countries(arguments.data / "item_countries.csv")
        db.load_targets(TARGETS, basis="quota")
        for size in SIZES:
            samples = (random.choice(users, size) for _ in range(arguments.draws))
            file = folder / "item_prices.parquet"
            missed = np.array([shortfall(db, warehouse, candidates, sample, file) for sample in samples])
            within = f"{(missed <= 0.002).sum()} of {len(missed)}"
            print(
                f"| {size:,} | {np.quantile(missed, 0.95):.4f} | {missed.max():.4f} | {within} |", flush=True
            )


if __name__ == "__main__":
    main()
