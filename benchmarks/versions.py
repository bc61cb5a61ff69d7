"""Time whole jobs as users meet them, beside another installed version of geofair_db.

python -m benchmarks.versions PYTHON DIR [--only jobs|million|by_day|serving]

PYTHON has the other version. DIR holds item_countries.csv and bpr.parquet.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import duckdb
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
SERVING_GOALS = {"arrays": 0.2, "shuffled arrays": 0.2, "lists": 0.33, "text ids": 0.33, "20 candidates": 1}
FIT_PRICES = """
import pathlib, geofair_db

with geofair_db.connect(":memory:") as db:
    db.load_countries("countries.csv")
    db.load_candidates("all.parquet", run="plain")
    for scheme in ("majority", "continent", "country"):
        db.rerank("plain", into=scheme, scheme=scheme)
        pathlib.Path(f"{scheme}.json").write_text(db.prices(scheme).to_json())
"""
SERVE = """
import hashlib, json, pathlib, timeit, geofair_db, numpy as np, polars as pl

def shuffled(items, scores):
    order = np.random.default_rng(items[0]).permutation(len(items))
    return items[order], scores[order]

forms = {
    "arrays": lambda items, scores: (items, scores),
    "shuffled arrays": shuffled,
    "lists": lambda items, scores: (items.tolist(), scores.tolist()),
    "text ids": lambda items, scores: (list(map(str, items.tolist())), scores.tolist()),
    "20 candidates": lambda items, scores: (items[:20].tolist(), scores[:20].tolist()),
}
rows = pl.read_parquet("requests.parquet").rows()
results = {}
for form, convert in forms.items():
    requests = [(user, *convert(np.array(items), np.array(scores))) for user, items, scores in rows]
    for scheme in ("majority", "continent", "country"):
        prices = geofair_db.Prices.from_json(pathlib.Path(f"{scheme}.json").read_text())
        serve = lambda: [prices.rerank(*request) for request in requests]
        digest = hashlib.sha256(json.dumps(serve(), default=int).encode()).hexdigest()
        results[f"{scheme}, {form}"] = sorted(timeit.repeat(serve, number=1, repeat=3))[1], digest
print(json.dumps(results))
"""


def run(folder: Path, python: str, *arguments: object) -> str:
    """Run one version's Python in the folder, and return what it printed."""
    return subprocess.check_output([python, *map(str, arguments)], cwd=folder, text=True)


def by_command(folder: Path, python: str, name: str, countries: object, candidates: object) -> None:
    """Load two files into a new database."""
    (folder / name).unlink(missing_ok=True)
    run(folder, python, "-m", "geofair_db", "load-countries", name, countries)
    run(folder, python, "-m", "geofair_db", "load-candidates", name, candidates, "--run", "plain")


def jobs(folder: Path, other: str) -> Iterator[Ratio]:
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
        reranks = []
        for name, python in (("ours.duckdb", sys.executable), ("other.duckdb", other)):
            by_command(folder, python, name, files.countries, files.candidates)
            words = "rerank", name, "plain", "--into", "fair", "--replace"
            reranks.append(partial(run, folder, python, "-m", "geofair_db", *words))
        ours, theirs = side_by_side(*reranks, rounds=2)
    yield Ratio("`geofair rerank`, a million users", ours, OTHER, theirs, 0.5)


def by_day(folder: Path, other: str) -> Iterator[Ratio]:
    """Yield `disparity_by_day` in four schemes, for a million users who each saw ten items on one day."""
    shape = inputs.Shape(users=1_000_000, depth=10, seed=5)
    with inputs.generated(shape) as files:
        genres = pl.read_parquet(files.countries).select("item_id", group_name=pl.col("item_id").hash() % 12)
        genres.write_parquet(folder / "genres.parquet")
        log = pl.read_parquet(files.candidates).select(
            "user_id",
            "item_id",
            rank=pl.int_range(pl.len()) % shape.depth + 1,
            timestamp=pl.date(2026, 1, 1 + pl.col("user_id").hash() % 30),
        )
        log.sort("timestamp", "user_id", "rank").write_parquet(folder / "log.parquet")
        queries = []
        for name, python in (("ours.duckdb", sys.executable), ("other.duckdb", other)):
            command = partial(run, folder, python, "-m", "geofair_db")
            command("load-countries", name, files.countries)
            command("load-groups", name, "genres.parquet", "--scheme", "genre")
            command("load-log", name, "log.parquet", "--run", "served")
            queries.append(partial(read_by_day, folder / name))
    ours, theirs = side_by_side(*queries, rounds=1)
    yield Ratio("`disparity_by_day`, a million users", ours, OTHER, theirs, 0.25)


def read_by_day(file: Path) -> None:
    """Read one version's view, with the same DuckDB for both."""
    with duckdb.connect(file, read_only=True) as con:
        con.execute("set enable_progress_bar = false; from disparity_by_day where run = 'served'").fetchall()


def serving(folder: Path, other: str) -> Iterator[Ratio]:
    """Yield `Prices.rerank` on 1,000 requests, so that a second stands for a millisecond of one request."""
    lists = pl.read_parquet(folder / "all.parquet").group_by("user_id").agg("item_id", "score")
    lists.sample(1000, seed=3).write_parquet(folder / "requests.parquet")
    # The other version fits the prices, so that both serve the same ones.
    run(folder, other, "-c", FIT_PRICES)
    ours, theirs = (json.loads(run(folder, python, "-c", SERVE)) for python in (sys.executable, other))
    for case, (seconds, digest) in ours.items():
        their_seconds, their_digest = theirs[case]
        assert digest == their_digest, f"The versions give different lists for {case}"
        goal = SERVING_GOALS[case.split(", ")[1]]
        yield Ratio(f"`Prices.rerank`, {case}", seconds, OTHER, their_seconds, goal)


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("python", type=lambda path: str(Path(path).absolute()))
    parser.add_argument("data", type=Path)
    parts = {part.__name__: part for part in (jobs, million, by_day, serving)}
    parser.add_argument("--only", choices=parts, default="jobs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), pl.read_parquet(options.data / "bpr.parquet")
        (folder / "countries.csv").write_bytes((options.data / "item_countries.csv").read_bytes())
        rows.write_parquet(folder / "all.parquet")
        rows.write_csv(folder / "all.csv")
        rows.filter(pl.col("user_id").rank("dense") <= 100).write_parquet(folder / "few.parquet")
        print(Ratio.HEADER)
        for ratio in parts[options.only](folder, options.python):
            print(ratio, flush=True)


if __name__ == "__main__":
    main()
