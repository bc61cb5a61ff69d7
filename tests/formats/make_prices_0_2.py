"""Write prices_0_2.json.xz: prices that release 0.2.0 saved, with the lists that it served from them.

Run this file with a Python in which 0.2.0 is installed. The result never changes.
"""

import json
import lzma
from pathlib import Path

import numpy as np
import polars as pl

import geofair_db

USERS, ITEMS = 80, 60
REPAIRS = {
    "scores": ("real", {}),
    "ties": ("stars", {"max_changes": 3}),
    "relative": ("real", {"loss": "relative", "protect_top": 2}),
    "ranks": ("real", {"order": "rank", "passes": "visibility"}),
    "segments": ("real", {"per_segment": True}),
}

if __name__ == "__main__":
    assert geofair_db.__version__ == "0.2.0"
    countries = np.array(["US", "US", "FR", "JP"])[np.arange(ITEMS) % 4]
    scores = np.random.default_rng(0).random((USERS, ITEMS)) * 4 + (countries == "US")
    ids = {"user_id": np.arange(USERS).repeat(ITEMS), "item_id": np.tile(np.arange(ITEMS), USERS)}
    saved = {}
    with geofair_db.connect(":memory:") as db:
        db.load_countries(pl.DataFrame({"item_id": range(ITEMS), "country": countries}))
        db.load_candidates(pl.DataFrame(ids | {"score": scores.ravel()}), run="real")
        db.load_candidates(pl.DataFrame(ids | {"score": scores.ravel().round()}), run="stars", order="score")
        db.load_segments(pl.DataFrame({"user_id": range(USERS // 2), "segment": "north"}))
        for name, (parent, options) in REPAIRS.items():
            db.rerank(parent, into=name, scheme="country", **options)
            saved[name] = db.prices(name, examples=14).to_json()
    Path(__file__).with_name("prices_0_2.json.xz").write_bytes(lzma.compress(json.dumps(saved).encode()))
