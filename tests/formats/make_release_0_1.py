"""The record of how release_0_1.duckdb.xz and release_0_1.json.xz were made, by geofair_db 0.1.0 (eb9ff76).

They hold every kind of run, and what that release said about each. They are never made again.
"""

import json
import lzma
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import geofair_db
from geofair_db.store.schema import FORMAT_VERSION
from geofair_db.store.sqltext import statements

USERS, ITEMS = 90, 70
REPAIRS = {
    "majority": ("plain", {"certify": True}),
    "continent": ("plain", {"scheme": "continent", "basis": "ratings"}),
    "country": ("plain", {"scheme": "country", "k": 8}),
    "ranges": ("plain", {"scheme": "union", "basis": "law"}),
    "markets": ("plain", {"scheme": "union", "basis": "by_market", "per_segment": True}),
    "whole": ("plain", {"scheme": "genre", "basis": "mix"}),
    "segments": ("plain", {"scheme": "continent", "basis": "items", "per_segment": True}),
    "rails": ("plain", {"basis": "items", "protect_top": 1, "max_changes": 2, "tolerance": 0.01}),
    "one_pass": ("plain", {"basis": "items", "passes": "visibility"}),
    "by_rank": ("ranks", {"basis": "items"}),
    "ties": ("mostpop", {"basis": "items"}),
    "ties_continent": ("mostpop", {"scheme": "continent", "basis": "items", "per_segment": True}),
    "stars": ("stars_plain", {"scheme": "genre", "basis": "mix", "protect_top": 1}),
    "reused": ("tomorrow", {"prices_from": "majority"}),
}


def fill(db, names, repairs):
    """Load a store. `names` turns the numbers of users and items into their ids."""
    random = np.random.default_rng(1)
    made_in = np.resize(["US", "US", "FR", "US", "JP", "US|FR", "DE", "US", "BR|DE|JP", "", "US"], ITEMS)
    genres = np.resize(["drama", "drama|comedy", "comedy", "horror|drama", "western"], ITEMS)
    user, item = np.divmod(np.arange(USERS * ITEMS), ITEMS)
    pairs = pl.DataFrame({"user_id": user, "item_id": item})
    rated = random.random(pairs.height) < 0.15 + 0.2 * (made_in[item] == "US")
    db.load_countries(names(pl.DataFrame({"item_id": range(ITEMS), "country": made_in})))
    db.load_ratings(names(pairs.with_columns(rating=random.integers(1, 6, pairs.height)).filter(rated)))
    db.split()
    markets = np.resize(["north", "south", "north", ""], USERS)
    db.load_segments(names(pl.DataFrame({"user_id": range(USERS), "segment": markets})))
    trained = db.frame(f"select user_id, item_id from {db.ns}.ratings where part = 'train'")

    def candidates():
        score = (random.normal(size=pairs.height) + 0.8 * (made_in[item] == "US")).round(4)
        unseen = names(pairs.with_columns(score=score)).join(trained, on=["user_id", "item_id"], how="anti")
        return unseen.filter(pl.col("score").rank("ordinal", descending=True).over("user_id") <= 30)

    db.load_candidates(candidates(), run="dropped", k=5)
    db.drop("dropped")
    db.load_candidates(candidates(), run="plain", k=5)
    db.load_candidates(candidates(), run="tomorrow", k=5)
    db.load_candidates(candidates().with_columns(pl.col("score").round()), run="stars_plain", k=5)
    rank = pl.col("score").rank("ordinal", descending=True).over("user_id")
    db.load_candidates(candidates().select("user_id", "item_id", rank=rank), run="ranks", k=5)
    db.recommend("mostpop", k=5, depth=30)
    db.load_groups(pl.DataFrame({"group_name": "EU", "country": ["FR", "DE"]}), scheme="union")
    by_genre = names(pl.DataFrame({"item_id": range(ITEMS), "group_name": genres}))
    db.load_groups(by_genre, scheme="genre", coproductions="whole")
    for name, (parent, options) in repairs.items():
        if options.get("basis") == "law":
            load_targets(db)
        db.rerank(parent, into=name, **options)


def load_targets(db):
    law = {"group_name": ["EU"], "min_share": [0.35], "max_share": [0.5]}
    db.load_targets(pl.DataFrame(law), scheme="union", basis="law")
    by_market = {"group_name": "EU", "min_share": [0.4, 0.25], "segment": ["north", None]}
    db.load_targets(pl.DataFrame(by_market), scheme="union", basis="by_market")
    mix = {"group_name": ["comedy", "horror"], "min_share": [0.5, 0], "max_share": [1.0, 0.1]}
    db.load_targets(pl.DataFrame(mix), scheme="genre", basis="mix")


def as_text(frame):
    return frame.with_columns(pl.format("x{}", c).alias(c) for c in ("user_id", "item_id") if c in frame)


def said(db, repairs):
    public = [view for view in statements("views") if not view.startswith("geofair_")]
    frames = {view: db.frame(f"from {db.ns}.{view} order by all") for view in public}
    return {
        "views": {view: {"columns": rows.columns, "rows": rows.rows()} for view, rows in frames.items()},
        "prices": {name: db.prices(name).to_json() for name in repairs},
    }


if __name__ == "__main__":
    assert FORMAT_VERSION == 1, "Only geofair_db 0.1.0 writes these files."
    stores = {
        "main": (lambda frame: frame, REPAIRS),
        "texts": (as_text, {name: REPAIRS[name] for name in ("majority", "ties")}),
    }
    with tempfile.TemporaryDirectory() as folder:
        path, answers = Path(folder) / "kept.duckdb", {}
        for schema, (names, repairs) in stores.items():
            with geofair_db.connect(path, schema=schema) as db:
                fill(db, names, repairs)
                answers[schema] = said(db, repairs)
                db.prune()
        for kind, data in (
            ("duckdb", path.read_bytes()),
            ("json", json.dumps(answers, default=str).encode()),
        ):
            Path(__file__).with_name(f"release_0_1.{kind}.xz").write_bytes(lzma.compress(data, preset=9))
