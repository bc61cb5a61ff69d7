"""Time whole jobs as users meet them, beside another installed version of geofair_db.

python -m benchmarks.versions PYTHON DIR [--million]

PYTHON has the other version. DIR holds item_countries.csv and bpr.parquet.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import polars as pl

from benchmarks import inputs
from benchmarks.timing import Ratio, side_by_side

OTHER = "the other version"
ROUNDS = 3
# What to set up, what to time and its goal.
IN_PYTHON = {
    "The whole job on 100 users": ("", "job('few.parquet')", 0.5),
    "`load_candidates`, Parquet": ("", "load('all.parquet')", 1),
    "`load_candidates`, CSV": ("", "load('all.csv')", 1),
    **{
        f"`rerank` {scheme}": ("load('all.parquet')", f"rerank('{scheme}')", 1)
        for scheme in ("majority", "continent", "country")
    },
    "One call on a frame, against load, `rerank` and query": (
        "frame = pl.read_parquet('all.parquet')",
        "geofair_db.rerank(frame, db) if hasattr(geofair_db, 'repair') else through_the_file(frame)",
        0.5,
    ),
}
SCRIPT = """
import os, statistics, timeit, geofair_db, polars as pl

def job(source):
    with geofair_db.connect("job.duckdb") as new:
        new.load_countries("countries.csv")
        new.load_candidates(source, run="plain")
        new.rerank("plain", into="fair")
        new.export("fair", "lists.csv", replace=True)
    os.remove("job.duckdb")

def load(source):
    db.load_candidates(source, run="plain", replace=True)

def rerank(scheme):
    db.rerank("plain", into="fair", scheme=scheme, replace=True)

def through_the_file(frame):
    load(frame), rerank("majority"), db.frame("from top_k where run = 'fair'")

with geofair_db.connect("kept.duckdb") as db:
    db.load_countries("countries.csv")
    {}
    print(statistics.median(timeit.repeat(lambda: {}, number=1, repeat=4)[1:]))
os.remove("kept.duckdb")
"""


def run(folder: Path, python: str, *arguments: object) -> str:
    """Run one version's Python in the folder, and return what it printed."""
    return subprocess.check_output([python, *map(str, arguments)], cwd=folder, text=True)


def by_command(folder: Path, python: str, name: str, countries: object, candidates: object) -> None:
    """Load two files into a new database."""
    (folder / name).unlink(missing_ok=True)
    run(folder, python, "-m", "geofair_db", "load-countries", name, countries)
    run(folder, python, "-m", "geofair_db", "load-candidates", name, candidates, "--run", "plain")


def ratios(folder: Path, other: str) -> Iterator[Ratio]:
    """Yield the jobs of the command, and then those of Python."""
    versions = {"ours.duckdb": sys.executable, "other.duckdb": other}

    def job(name: str) -> None:
        by_command(folder, versions[name], name, "countries.csv", "all.parquet")
        command(name, "rerank", "plain", "--into", "fair")
        command(name, "export", "fair", "lists.csv", "--replace")

    def command(name: str, verb: str, *words: str) -> None:
        run(folder, versions[name], "-m", "geofair_db", verb, name, *words)

    ours, theirs = side_by_side(*(partial(job, name) for name in versions), rounds=ROUNDS)
    yield Ratio("The whole job through the command", ours, OTHER, theirs, 0.75)
    for words, goal in (("runs", 1), ("measure fair", 1), ("report fair --out page.html --replace", 0.5)):
        ours, theirs = side_by_side(*(partial(command, name, *words.split()) for name in versions))
        yield Ratio(f"`geofair {words.split()[0]}`", ours, OTHER, theirs, goal)
    for what, (first, timed, goal) in IN_PYTHON.items():
        seconds = [
            [float(run(folder, python, "-c", SCRIPT.format(first, timed))) for python in versions.values()]
            for _ in range(2)
        ]
        ours, theirs = map(median, zip(*seconds, strict=True))
        yield Ratio(what, ours, OTHER, theirs, goal)


def million(folder: Path, other: str) -> Iterator[Ratio]:
    """Yield the re-rank of a million generated users with 200 candidates each."""
    with inputs.generated(inputs.Shape(users=1_000_000, depth=200)) as files:
        jobs = []
        for name, python in (("ours.duckdb", sys.executable), ("other.duckdb", other)):
            by_command(folder, python, name, files.countries, files.candidates)
            words = "rerank", name, "plain", "--into", "fair", "--replace"
            jobs.append(partial(run, folder, python, "-m", "geofair_db", *words))
        ours, theirs = side_by_side(*jobs, rounds=2)
    yield Ratio("`geofair rerank`, a million users", ours, OTHER, theirs, 0.5)


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("python", type=lambda path: str(Path(path).absolute()))
    parser.add_argument("data", type=Path)
    parser.add_argument("--million", action="store_true", help="time only a million generated users")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), pl.read_parquet(options.data / "bpr.parquet")
        (folder / "countries.csv").write_bytes((options.data / "item_countries.csv").read_bytes())
        rows.write_parquet(folder / "all.parquet")
        rows.write_csv(folder / "all.csv")
        rows.filter(pl.col("user_id").rank("dense") <= 100).write_parquet(folder / "few.parquet")
        print(Ratio.HEADER)
        for ratio in (million if options.million else ratios)(folder, options.python):
            print(ratio, flush=True)


if __name__ == "__main__":
    main()
