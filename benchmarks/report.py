"""Time the report beside `measure`, and see how it grows with runs and users.

python -m benchmarks.report [--data DIR --countries FILE]   # DIR holds bpr, train and test.parquet

--against PYTHON also times the whole command beside that of the version which PYTHON has installed.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import polars as pl

import geofair_db
from benchmarks.timing import PLAIN_TOP_K, Ratio, side_by_side
from geofair_db.study.sample import generate

ROUNDS = 3


def prepared(path: Path, tables: dict[str, pl.DataFrame], repairs: int = 1) -> geofair_db.Database:
    """Return a file with a split, one loaded run and this many repairs of it."""
    db = geofair_db.connect(path)
    db.load_countries(tables["countries"])
    db.load_ratings(tables["ratings"])
    db.load_candidates(tables["candidates"], run="model")
    for number in range(repairs):
        db.rerank("model", into=f"repair_{number}", tolerance=number / 1000)
    return db


def stored(folder: Path, countries: Path) -> dict[str, pl.DataFrame]:
    """Return real data in the shape of the generated."""
    parts = [
        pl.read_parquet(folder / f"{part}.parquet").with_columns(part=pl.lit(part))
        for part in ("train", "test")
    ]
    return {
        "countries": pl.read_csv(countries),
        "ratings": pl.concat(parts, how="diagonal"),
        "candidates": pl.read_parquet(folder / "bpr.parquet"),
    }


def command(python: str, folder: Path, tables: dict[str, pl.DataFrame]) -> Callable[[], object]:
    """Let the version in `python` make a file of its own, and return its report as a whole process."""

    def geofair(verb: str, *arguments: str) -> object:
        line = [python, "-m", "geofair_db", verb, "db.duckdb", *arguments]
        return subprocess.run(line, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    folder.mkdir()
    for name, options in {"countries": [], "ratings": [], "candidates": ["--run", "model"]}.items():
        tables[name].write_parquet(folder / f"{name}.parquet")
        geofair(f"load-{name}", f"{name}.parquet", *options)
    geofair("rerank", "model", "--into", "repair")
    return lambda: geofair("report", "--out", "report.html", "--replace")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--countries", type=Path, help="with --data (default: DIR/item_countries.csv)")
    parser.add_argument("--against", metavar="PYTHON", help="an interpreter with version 0.1.0")
    options = parser.parse_args()
    if options.data:
        tables = stored(options.data, options.countries or options.data / "item_countries.csv")
    else:
        tables = generate(users=6000, items=2000, per_user=100, depth=500)
    print(Ratio.HEADER)
    if options.against:
        with tempfile.TemporaryDirectory() as name:
            pythons = {"ours": sys.executable, "theirs": options.against}
            ours, theirs = side_by_side(
                *(command(path, Path(name, key), tables) for key, path in pythons.items())
            )
        print(Ratio("`geofair report`, 2 runs", ours, "version 0.1.0", theirs, goal=0.5), flush=True)
    few_users = tables["candidates"]["user_id"].unique().sort().gather_every(8).implode()
    eighth = {
        name: table.filter(pl.col("user_id").is_in(few_users)) if "user_id" in table else table
        for name, table in tables.items()
    }
    with (
        tempfile.TemporaryDirectory() as name,
        prepared(Path(name, "one.duckdb"), tables) as one,
        prepared(Path(name, "many.duckdb"), tables, repairs=34) as many,
        prepared(Path(name, "small.duckdb"), eighth) as small,
    ):
        with one._store.registered(tables["candidates"]) as rows:
            one._store.execute(f"create table candidates as select * from {rows}")
        page = {"out": Path(name, "report.html"), "replace": True}
        whole, bare, top_k, of_many, measured, of_small = side_by_side(
            lambda: one.report(**page),
            lambda: one.report(**page, steps=0),
            lambda: one._store.execute(PLAIN_TOP_K.format(k=10)),
            lambda: many.report(**page),
            many.measure,
            lambda: small.report(**page),
            rounds=ROUNDS,
        )
    print(Ratio("`report`, 2 runs", whole, "plain top-k query", top_k))
    print(Ratio("`report --steps 0`, 2 runs", bare, "plain top-k query", top_k))
    print(Ratio("`report`, 35 runs", of_many, "`report`, 2 runs", whole))
    print(Ratio("`report`, 35 runs", of_many, "`measure`, 35 runs", measured))
    print(Ratio("`report`, all users", whole, "`report`, an eighth of them", of_small, goal=8))


if __name__ == "__main__":
    main()
