"""A shop small enough to work by hand, and a way to tell whether a database has changed."""

import math
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from tests.stores import remembered

# Half of the items are American. Four users see two items each, and 6 of the 8 slots are American.
COUNTRIES = pl.DataFrame({"item_id": [1, 2, 3, 4], "country": ["US", "US", "FR", "JP"]})
LISTS = {1: [1, 2, 3, 4], 2: [2, 1, 4, 3], 3: [1, 3, 2, 4], 4: [2, 4, 1, 3]}
CANDIDATES = pl.DataFrame(
    [(user, item, 10 - rank * (1 + user / 8)) for user in LISTS for rank, item in enumerate(LISTS[user])],
    schema=["user_id", "item_id", "score"],
    orient="row",
)
SECOND = 1 / math.log2(3)
VISIBILITY_GAP = 6 / 8 - 1 / 2
EXPOSURE_GAP = (4 + 2 * SECOND) / (4 + 4 * SECOND) - 1 / 2
_CONTENTS = {}  # Of the files that have been read, by their bytes.


@remembered
def stock(db, run="plain"):
    db.load_countries(COUNTRIES)
    db.load_candidates(CANDIDATES, run=run, k=2)
    return db


def larger(users=60, items=40, seed=0):
    """Return countries, ratings, candidates that favour American items, and segments."""
    random = np.random.default_rng(seed)
    country = np.resize(["US", "US", "FR", "JP", "US|FR"], items)
    pairs = pl.DataFrame(
        {"user_id": np.repeat(np.arange(users), items), "item_id": np.tile(np.arange(items), users)}
    )
    rated = pl.Series(random.random(pairs.height) < 0.3)
    scored = pairs.with_columns(score=random.normal(size=pairs.height) + np.tile(country == "US", users))
    return {
        "countries": pl.DataFrame({"item_id": range(items), "country": country}),
        "ratings": pairs.with_columns(rating=random.integers(1, 6, pairs.height)).filter(rated),
        "candidates": scored.filter(~rated),
        "segments": pl.DataFrame({"user_id": range(users), "segment": np.resize(["north", "south"], users)}),
    }


def age(db, days, run=None):
    """Make a run, or every run and the history, so many days older."""
    with db._store.writing():
        for table in ("geofair_runs", "geofair_history"):
            db._store.execute(
                f"update {db._store.ns}.{table} set created_at = created_at - to_days(?) "
                "where run = coalesce(?, run)",
                [days, run],
            )


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def contents(path):
    """Return the rows of every table in a file, less their times, or None if there is no file."""
    if not path.exists():
        return None
    files = [path, *filter(Path.exists, [path.with_name(f"{path.name}.wal")])]
    if (key := tuple(hash(file.read_bytes()) for file in files)) not in _CONTENTS:
        _CONTENTS[key] = _read(path)
    return _CONTENTS[key]


def _read(path):
    with duckdb.connect(path, read_only=True) as con:
        tables = con.sql("select table_name from duckdb_tables()").fetchall()
        hashed = "(select sum(hash(t)) from (select columns(lambda c: c <> 'created_at') from {0}) as t)"
        sums = con.sql(f"select {', '.join(hashed.format(*table) for table in tables)}").fetchall()[0]
        return dict(zip(tables, sums, strict=True))
