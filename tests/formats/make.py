"""Write the small file of the current format version: python -m tests.formats.make

Run it when the version is released, and never again. Until then, the tests make the file as they run.
"""

import lzma
import tempfile
from pathlib import Path

import polars as pl

import geofair_db
from geofair_db.store.schema import FORMAT_VERSION
from tests.shop import CANDIDATES, stock


def packed(version):
    return Path(__file__).with_name(f"v{version}.duckdb.xz")


def fill(db):
    """Use every kind of input and of run."""
    stock(db, run="dropped").drop("dropped")
    db.load_candidates(CANDIDATES, run="plain", k=2)
    db.load_ratings(pl.DataFrame({"user_id": [1, 2, 3, 4], "item_id": [4, 3, 4, 3], "rating": [5, 4, 3, 2]}))
    db.load_ratings(pl.DataFrame({"user_id": [1, 2, 3], "item_id": [1, 1, 3], "rating": 5}), part="test")
    db.load_segments(pl.DataFrame({"user_id": [1, 2, 3], "segment": ["home", "home", "away"]}))
    db.load_groups(pl.DataFrame({"group_name": ["EU"], "country": ["FR"]}), scheme="union")
    db.load_targets(pl.DataFrame({"group_name": ["EU"], "min_share": [0.3]}), scheme="union", basis="law")
    db.rerank("plain", into="fair", basis="items")
    traffic = pl.DataFrame({"user_id": [1, 2], "weight": [1, 3]})
    db.load_candidates(CANDIDATES, run="weighed", k=2, rank_weights="3,1", traffic=traffic)
    served = CANDIDATES.with_columns(
        rank=pl.int_range(pl.len()) % 4 + 1, timestamp=1.7e9, surface=pl.lit("home")
    )
    db.load_log(served, run="served")
    return db


if __name__ == "__main__":
    if packed(FORMAT_VERSION).exists():
        raise SystemExit(f"Format {FORMAT_VERSION} has its file. If it was released, raise FORMAT_VERSION.")
    with tempfile.TemporaryDirectory() as folder:
        with geofair_db.connect(":memory:") as db:
            fill(db).publish(Path(folder) / "copy.duckdb")
        packed(FORMAT_VERSION).write_bytes(lzma.compress((Path(folder) / "copy.duckdb").read_bytes()))
    print(f"Wrote {packed(FORMAT_VERSION)}: {packed(FORMAT_VERSION).stat().st_size:,} bytes.")
