"""Time the loaders beside DuckDB's bare `create table as` from the same file, each into a new database file.

python -m benchmarks.loading [--data DIR] [--users N] [--only WORD]   # DIR holds bpr.parquet
python -m benchmarks.loading --memory 1000000                         # peak memory for that many users x 200
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import geofair_db
from benchmarks.timing import Ratio, side_by_side
from geofair_db.store.opening import create_file

BARE = "bare `create table as`"
ROUNDS = 3


def generated(users: int, depth: int, items: int = 3700) -> pl.DataFrame:
    """Return lists in rank order, in which no user has an item twice."""
    random = np.random.default_rng(0)
    steps = random.integers(1, items // depth + 1, (users, depth)).cumsum(axis=1)
    return pl.DataFrame(
        {
            "user_id": np.repeat(np.arange(1, users + 1), depth),
            "item_id": random.permutation(items)[
                (steps + random.integers(items, size=(users, 1))) % items
            ].ravel(),
            "score": -np.sort(random.standard_normal((users, depth), dtype=np.float32)).ravel().astype(float),
        }
    )


def bare(file: Path) -> None:
    """Copy the file into a new database, unchecked."""
    with tempfile.TemporaryDirectory() as folder, create_file(Path(folder) / "bare.duckdb") as con:
        con.execute("set enable_progress_bar = false")
        con.execute(f"create table candidates as from '{file}'")


def load(file: Path, k: int = 10, **options: Any) -> None:
    """Load the file into a new database, as ratings if it is named so."""
    with tempfile.TemporaryDirectory() as folder, geofair_db.connect(Path(folder) / "ours.duckdb") as db:
        if file.stem == "ratings":
            db.load_ratings(file)
        else:
            db.load_candidates(file, run="bench", k=k, **options)


def against_bare(scored: pl.DataFrame, folder: Path, only: str) -> Iterator[Ratio]:
    """Vary one thing at a time: the format, ranks, the order of rows, the kind of ids and k."""
    ranked = scored.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user_id"))
    as_text = (pl.format("u{}", "user_id").alias("user_id"), pl.format("item-{}", "item_id").alias("item_id"))
    rated = (
        (pl.col("score").abs() * 1000 % 5).ceil().alias("rating"),
        pl.int_range(pl.len()).alias("timestamp"),
    )
    cases: dict[str, tuple[Callable[[], pl.DataFrame], int]] = {
        "ranks given": (lambda: ranked, 3),
        "ranks given, k = 100": (lambda: ranked, 3),
        "ranks given, text ids": (lambda: ranked.with_columns(as_text), 3),
        "ranks given, shuffled": (lambda: ranked.sample(fraction=1, shuffle=True, seed=0), 3),
        "ranks computed": (lambda: scored, 6),
        "ranks computed, shuffled": (lambda: scored.sample(fraction=1, shuffle=True, seed=0), 6),
        "ranks computed, shuffled, text ids, ties": (
            lambda: scored.sample(fraction=1, shuffle=True, seed=0).with_columns(
                *as_text, pl.col("score").round(1)
            ),
            6,
        ),
        "ratings": (lambda: scored.select("user_id", "item_id", *rated), 3),
    }
    for case, (make, goal) in cases.items():
        for kind in ("parquet", "csv"):
            if only in (what := f"{'load-' if case == 'ratings' else 'load-candidates, '}{case}, {kind}"):
                file = folder / f"{'ratings' if case == 'ratings' else 'candidates'}.{kind}"
                getattr(make(), f"write_{kind}")(file)
                ours = partial(
                    load, file, 100 if "k = 100" in case else 10, order="score" if "ties" in case else None
                )
                seconds = side_by_side(ours, partial(bare, file), rounds=ROUNDS)
                yield Ratio(what, seconds[0], BARE, seconds[1], goal)


def per_user(scored: pl.DataFrame, folder: Path, only: str) -> Iterator[Ratio]:
    """Save one row per user, in each layout. The yardstick copies the same candidates from a row each."""
    lists = scored.group_by("user_id", maintain_order=True).all()
    depth = int(lists["item_id"].list.len().to_numpy().max())
    structs = scored.group_by("user_id", maintain_order=True).agg(
        recommendations=pl.struct("item_id", "score")
    )

    def joined(form: str, mark: str) -> pl.DataFrame:
        both = [
            pl.col(name).cast(pl.List(pl.String)).list.join(mark).alias(name) for name in ("item_id", "score")
        ]
        return lists.with_columns(pl.format(form, cells).alias(cells.meta.output_name()) for cells in both)

    def numbered() -> pl.DataFrame:
        cells = {
            f"{name}_{n + 1}": pl.col(name).list.get(n, null_on_oob=True)
            for name in ("item_id", "score")
            for n in range(depth)
        }
        return lists.select("user_id", **cells)

    cases: dict[tuple[str, str], Callable[[], pl.DataFrame]] = {
        ("parallel lists", "parquet"): lambda: lists,
        ("lists of structs", "parquet"): lambda: structs,
        ("numbered columns", "parquet"): numbered,
        ("numbered columns", "csv"): numbered,
        ("JSON arrays", "csv"): lambda: joined("[{}]", ", "),
        ("separated ids", "csv"): lambda: joined("{}", " "),
        ("nested objects", "ndjson"): lambda: lists.select(
            input=pl.struct(userId="user_id"), output=pl.struct(recommendedItems="item_id", scores="score")
        ),
    }
    for (case, kind), make in cases.items():
        if only in (what := f"load-candidates, one row per user, {case}, {kind}"):
            file, plain = folder / f"lists.{kind}", folder / f"rows.{kind}"
            getattr(make(), f"write_{kind}")(file)
            getattr(scored, f"write_{kind}")(plain)
            ours = partial(load, file, item_separator="space" if case == "separated ids" else None)
            seconds = side_by_side(ours, partial(bare, plain), rounds=ROUNDS)
            yield Ratio(what, seconds[0], BARE, seconds[1], 3)


def against_clean(scored: pl.DataFrame, folder: Path, only: str) -> Iterator[Ratio]:
    """Save the same rows in other encodings and with other separators."""
    clean, other = folder / "clean.csv", folder / "other.csv"
    text = scored.with_columns(
        note=pl.when(pl.int_range(pl.len()) % 10**6 == 10**5).then(pl.lit("é"))
    ).write_csv()
    clean.write_text(text, encoding="utf-8")
    forms: dict[str, Callable[[], bytes]] = {
        "tabs": lambda: text.replace(",", "\t").encode(),
        "`::`": lambda: text.replace(",", "::").encode(),
        "spaces": lambda: text.replace(",", " ").replace(" \n", " -\n").encode(),
        "semicolons and decimal commas": lambda: text.replace(",", ";").replace(".", ",").encode(),
        "every cell in quotes": lambda: (
            pl.read_csv(clean, infer_schema=False).write_csv(quote_style="always").encode()
        ),
        "BOM and CRLF": lambda: text.replace("\n", "\r\n").encode("utf-8-sig"),
        "cp1252": lambda: text.encode("cp1252"),
        "UTF-16": lambda: text.encode("utf-16"),
        "gzip": lambda: gzip.compress(text.encode(), 1),
    }
    for form, encode in forms.items():
        if only in (what := f"load-candidates, saved with {form}"):
            other.write_bytes(encode())
            seconds = side_by_side(partial(load, other), partial(load, clean), rounds=ROUNDS)
            yield Ratio(what, seconds[0], "the clean CSV", seconds[1], 2)


def growth(users: int, folder: Path, only: str) -> Iterator[Ratio]:
    """Load ten times the users."""
    if only in (what := "load-candidates, ten times the users"):
        files = [folder / "large.parquet", folder / "small.parquet"]
        for file, count in zip(files, (10 * users, users), strict=True):
            generated(count, 200).write_parquet(file)
        seconds = side_by_side(*(partial(load, file) for file in files), rounds=ROUNDS)
        yield Ratio(what, seconds[0], f"{users:,} users x 200", seconds[1], 12)


def fixed_cost(folder: Path, only: str) -> Iterator[Ratio]:
    """Add a run of 100 users to a file that has its tables and views already."""
    if only in (what := "load-candidates, 100 users x 100, into an existing file"):
        generated(100, 100).write_csv(file := folder / "small.csv")

        def again() -> None:
            with geofair_db.connect(folder / "existing.duckdb") as db:
                db.load_candidates(file, run="bench", replace=True)

        again()
        seconds = side_by_side(again, partial(bare, file), rounds=ROUNDS)
        yield Ratio(what, seconds[0], BARE, seconds[1], None)


def peak_memory(users: int, folder: Path, shuffled: bool) -> str:
    """Run the command on users x 200 candidates, written by a process of their own, and report its peak."""
    file = folder / "large.parquet"
    user, place = ("range % {0}", "range // {0}") if shuffled else ("range // 200", "range % 200")
    query = f"""
        select {user} as user_id, (hash({user}) % 3001 + 13 * ({place})) % 3001 as item_id,
            cast(cast(hash(range) / 2e19 as float) as double) as score
        from range({users * 200})
    """.format(users)
    # A child starts with its parent's peak, so this process must stay small.
    write = "import duckdb, sys; duckdb.connect(config={'memory_limit': '500MB'}).execute(sys.argv[1])"
    subprocess.run(
        [sys.executable, "-c", write, f"copy ({query}) to '{file}'"], check=True, capture_output=True
    )
    start = time.perf_counter()
    command = ["-m", "geofair_db", "load-candidates", folder / "large.duckdb", file, "--run", "bench"]
    with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("The load failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{users:,} users x 200: {time.perf_counter() - start:.1f} s, peak memory {peak / 1e9:.2f} GB"


def main() -> None:
    """Print a row for each comparison."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--users", type=int, default=6000)
    parser.add_argument("--only", default="", help="run the rows whose name has these words")
    parser.add_argument("--memory", type=int, metavar="USERS")
    parser.add_argument("--shuffled", action="store_true", help="with --memory, interleave the users' rows")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.memory:
            print(peak_memory(options.memory, folder, options.shuffled))
            return
        scored = (
            pl.read_parquet(options.data / "bpr.parquet") if options.data else generated(options.users, 1000)
        )
        print(Ratio.HEADER)
        for rows in (
            against_bare(scored, folder, options.only),
            per_user(scored, folder, options.only),
            against_clean(scored, folder, options.only),
            growth(options.users, folder, options.only),
            fixed_cost(folder, options.only),
        ):
            for row in rows:
                print(row, flush=True)


if __name__ == "__main__":
    main()
