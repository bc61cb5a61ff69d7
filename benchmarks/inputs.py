"""Generate candidates and labels of a given shape, and put them in a store and in a plain table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl

import geofair_db
from benchmarks.timing import PLAIN_TOP_K
from geofair_db.ingest.countries import gazetteer
from geofair_db.store.opening import create_file

# One country of each continent comes first, so that six groups are six continents.
FIRST_COUNTRIES = ["US", "GB", "JP", "AU", "BR", "NG"]
USERS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Shape:
    """The size and kind of a generated input. Rows are in rank order unless shuffled."""

    users: int = 6000
    depth: int = 1000
    items: int = 3000
    countries: int = 6
    k: int = 10
    text_ids: bool = False
    shuffled: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Files:
    """A table of item countries, and Parquet candidates as a path or a pattern."""

    countries: Path
    candidates: Path


def write(shape: Shape, folder: Path) -> Files:
    """Write an input whose scores favour the first country. A fifth of the items are co-productions."""
    random = np.random.default_rng(shape.seed)
    others = sorted({row["country"] for row in gazetteer.countries()} - {*FIRST_COUNTRIES})
    codes = pl.Series([*FIRST_COUNTRIES, *others][: shape.countries])
    chances = 1 / np.arange(1, shape.countries + 1) ** 1.5
    home, partner = random.choice(shape.countries, (2, shape.items), p=chances / chances.sum())
    home[: shape.countries] = np.arange(shape.countries)
    partner = np.where(random.random(shape.items) < 0.2, partner, home)
    appeal = 0.5 * random.standard_normal(shape.items) + 0.25 * (home == 0)

    def ids(numbers: np.ndarray, prefix: str) -> pl.Series:
        series = pl.Series(3 * numbers + 10)
        return prefix + series.cast(pl.String).str.zfill(9) if shape.text_ids else series

    files = Files(folder / "countries.parquet", folder / "candidates" / "*.parquet")
    labels = {"item_id": ids(np.arange(shape.items), "tt"), "country": codes[home] + "|" + codes[partner]}
    pl.DataFrame(labels).write_parquet(files.countries)
    files.candidates.parent.mkdir()
    for start in range(0, shape.users, USERS_AT_ONCE):
        users = np.arange(start, min(start + USERS_AT_ONCE, shape.users))
        item = distinct_items(random, len(users), shape.depth, shape.items)
        score = (appeal[item] + random.standard_normal(item.shape)).astype(np.float32)
        order = np.argsort(-score, axis=1)
        rows = pl.DataFrame(
            {
                "user_id": ids(np.repeat(users, shape.depth), "user-"),
                "item_id": ids(np.take_along_axis(item, order, 1).ravel(), "tt"),
                "score": np.take_along_axis(score, order, 1).ravel().astype(np.float64),
            }
        )
        rows = rows[random.permutation(rows.height)] if shape.shuffled else rows
        rows.write_parquet(files.candidates.with_name(f"{start:09}.parquet"))
    return files


def distinct_items(random: np.random.Generator, users: int, depth: int, items: int) -> np.ndarray:
    """Return a row of different item numbers for each user."""
    steps = random.integers(1, items // depth + 1, (users, depth)).cumsum(axis=1)
    return (steps + random.integers(items, size=(users, 1))) % items


@dataclass(frozen=True)
class Bench:
    """The run "plain" in a store, and the same candidates in a table of another file."""

    db: geofair_db.Database
    plain: duckdb.DuckDBPyConnection
    folder: Path
    k: int

    def plain_top_k(self) -> None:
        """Run the yardstick."""
        self.plain.execute(PLAIN_TOP_K.format(k=self.k))


@contextmanager
def loaded(files: Files, k: int = 10) -> Iterator[Bench]:
    """Load both files, and yield them opened afresh."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        with geofair_db.connect(folder / "ours.duckdb") as db, create_file(folder / "plain.duckdb") as plain:
            db.load_countries(files.countries)
            db.load_candidates(files.candidates, run="plain", k=k)
            plain.execute("set enable_progress_bar = false")
            plain.execute("create table candidates as from read_parquet(?)", [str(files.candidates)])
        with (
            geofair_db.connect(folder / "ours.duckdb") as db,
            duckdb.connect(folder / "plain.duckdb") as plain,
        ):
            plain.execute("set enable_progress_bar = false")
            yield Bench(db, plain, folder, k)


@contextmanager
def generated(shape: Shape) -> Iterator[Files]:
    """Yield a generated input in a folder that goes away afterwards."""
    with TemporaryDirectory() as folder:
        yield write(shape, Path(folder))
