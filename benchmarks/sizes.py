"""Time the main job at other sizes, varying one factor at a time.

python -m benchmarks.sizes [--only WORD]
python -m benchmarks.sizes --memory USERS      # peak memory of load and re-rank for that many users x 200
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import geofair_db
from benchmarks import inputs, logs
from benchmarks.inputs import Shape
from benchmarks.reranking import GOALS, PLAIN
from benchmarks.timing import Ratio, side_by_side

BASE = Shape()
CASES = {
    "6,000 users": BASE,
    "100 users": replace(BASE, users=100),
    "60,000 users": replace(BASE, users=60_000),
    "text ids": replace(BASE, text_ids=True),
    "1 million items": replace(BASE, items=1_000_000),
    "k = 100": replace(BASE, k=100),
    "200 groups": replace(BASE, countries=200),
    "shuffled rows": replace(BASE, shuffled=True),
}
# The ratios are promised from this many users.
FEWEST_USERS = 6000
LONG_GOALS = {"majority": 0.7, "continent": 1}


def case(name: str, shape: Shape, seconds: dict[tuple[str, str], float]) -> Iterator[Ratio]:
    """Time the re-rank and one run's disparity, and keep the seconds for comparisons between cases."""
    promised, rounds = shape.users >= FEWEST_USERS, 5 if shape.users <= FEWEST_USERS else 3
    with inputs.generated(shape) as files, inputs.loaded(files, shape.k) as bench:
        schemes = ["country"] if shape.countries > 6 else ["majority", "continent"]
        jobs = {
            f"`rerank` {s}": partial(bench.db.rerank, "plain", into="fair", scheme=s, replace=True)
            for s in schemes
        }
        jobs["`disparity`"] = lambda: bench.db.con.execute("from disparity where run = 'plain'").fetchall()
        *times, plain = side_by_side(*jobs.values(), bench.plain_top_k, rounds=rounds)
        for what, ours, goal in zip(
            jobs, times, [*((GOALS if shape.k == 10 else LONG_GOALS)[s] for s in schemes), 0.2], strict=True
        ):
            seconds[name, what] = ours
            yield Ratio(f"{name}: {what}", ours, PLAIN, plain, goal if promised else None)
            if name == "60,000 users" and (small := seconds.get(("6,000 users", what))):
                yield Ratio(f"{name}: {what}", ours, "6,000 users", small, 12)


def fifty_runs() -> Iterator[Ratio]:
    """Time one run's disparity and its re-rank, alone in a file and among fifty runs."""
    with inputs.generated(BASE) as files, inputs.loaded(files) as one, inputs.loaded(files) as many:
        for night in range(49):
            if night % 2:
                many.db.load_candidates(
                    many.db.con.sql("from recommendations where run = 'plain' and rank <= 100").select(
                        "user_id, item_id, model_score as score"
                    ),
                    run=f"nightly-2027-{night:03}",
                )
            else:
                many.db.rerank("plain", into=f"nightly-2027-{night:03}")
        many.db.close()
        jobs = {
            "`disparity`": lambda db: db.con.execute("from disparity where run = 'plain'").fetchall(),
            "`rerank` majority": lambda db: db.rerank("plain", into="fair", replace=True),
        }
        for what, job in jobs.items():
            among, alone = side_by_side(partial(job, many.db), partial(job, one.db), rounds=7)
            yield Ratio(f"fifty runs: {what}", among, "one run", alone, 2)


def long_certificate() -> Iterator[Ratio]:
    """Time a re-rank of the longest lists with and without `--certify`, under limits on new items."""
    shape = Shape(users=200, depth=3000, items=9000, k=1000, seed=11)
    with inputs.generated(shape) as files, inputs.loaded(files, shape.k) as bench:
        for max_changes in (300, 50):
            rerank = partial(bench.db.rerank, "plain", into="fair", max_changes=max_changes, replace=True)
            certified, plain = side_by_side(partial(rerank, certify=True), rerank, rounds=3)
            yield Ratio(
                f"k = 1,000, `--max-changes {max_changes} --certify`", certified, "uncertified", plain
            )


def many_segments() -> Iterator[Ratio]:
    """Time 200 groups in 200 segments beside 60 in 60, for 20,000 users."""
    seconds = []
    for count in (200, 60):
        with (
            inputs.generated(replace(BASE, users=20_000, depth=100, countries=count)) as files,
            inputs.loaded(files) as bench,
        ):
            users = bench.db.con.sql("select distinct user_id from top_k order by 1").fetchnumpy()["user_id"]
            bench.db.load_segments(pl.DataFrame({"user_id": users, "segment": np.arange(len(users)) % count}))
            job = partial(
                bench.db.rerank, "plain", into="fair", scheme="country", per_segment=True, replace=True
            )
            seconds += side_by_side(job, rounds=1)
    yield Ratio("200 groups x 200 segments: `rerank`", seconds[0], "60 x 60", seconds[1], 6)


def tenfold() -> Iterator[Ratio]:
    """Time the verbs that go through all impressions, segments or runs, at one number and at ten times it."""
    with (
        inputs.generated(replace(BASE, users=20_000, depth=100, items=logs.ITEMS)) as files,
        inputs.loaded(files) as bench,
    ):
        db, seconds = bench.db, {}
        users = db.frame("select distinct user_id from top_k order by 1")

        def time_all(noun: str, count: int, **jobs: Callable[[], object]) -> None:
            for verb, each in zip(jobs, side_by_side(*jobs.values(), rounds=3), strict=True):
                seconds.setdefault((noun, verb), []).append((count, each))

        for count in (50, 500):
            db.load_segments(users.with_columns(segment=pl.int_range(pl.len()) % count), replace=True)
            time_all(
                "segments",
                count,
                rerank=partial(db.rerank, "plain", into="fair", per_segment=True, replace=True),
                measure=partial(db.measure, "fair", per_segment=True),
            )
        for count in (5, 50):
            for night in range(db.runs().height, count):
                db.rerank("plain", into=f"night {night}")
            time_all("runs", count, measure=db.measure, runs=db.runs)
        for count in (1_000_000, 10_000_000):
            log = logs.write_log(bench.folder / "log.parquet", count, logs.DAYS)
            with geofair_db.connect(logs.labelled(bench.folder / "log.duckdb")) as served:
                time_all(
                    "impressions",
                    count,
                    load_log=partial(served.load_log, log, run="served", replace=True),
                    measure=partial(served.measure, "served", scheme="majority", by="day"),
                )
    for (noun, verb), ((few, short), (many, long)) in seconds.items():
        yield Ratio(f"{many:,} {noun}: `{verb}`", long, f"{few:,}", short, 12)


def process(*arguments: object) -> float:
    """Run Python, and return its peak memory in gigabytes."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def memory(users: int) -> Iterator[str]:
    """Run each command in a process of its own, and yield a table of its time, peak memory and gaps."""
    yield "| Users x 200 | Command | Seconds | Peak GB | Largest gap |\n|--:|---|--:|--:|--:|"
    with inputs.generated(replace(BASE, users=users, depth=200)) as files:
        path: Path = files.countries.with_name("large.duckdb")
        process("-m", "geofair_db", "load-countries", path, files.countries)
        commands = {"`load-candidates`": ["load-candidates", path, files.candidates, "--run", "plain"]}
        commands |= {
            f"`rerank` {s}": ["rerank", path, "plain", "--into", s, "--scheme", s]
            for s in ("majority", "continent")
        }
        commands["`measure`"] = ["measure", path, "plain"]
        for what, words in commands.items():
            start = time.perf_counter()
            peak, gap = process("-m", "geofair_db", *words), ""
            seconds = time.perf_counter() - start
            if words[0] == "rerank":
                with geofair_db.connect(path) as db:
                    rows = db.measure(words[-1], scheme=words[-1])
                gap = f"{rows.select('^disparate_.*$').unpivot()['value'].abs().max():.6f}"
            yield f"| {users:,} | {what} | {seconds:.1f} | {peak:.2f} | {gap} |"


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default="", help="run the cases whose name has this text")
    parser.add_argument("--memory", type=int, metavar="USERS")
    options, seconds = parser.parse_args(), {}
    parts = {name: partial(case, name, shape, seconds) for name, shape in CASES.items()}
    parts |= {"segments": many_segments, "fifty runs": fifty_runs, "tenfold": tenfold}
    parts["certificate"] = long_certificate
    if options.memory:
        parts = {options.only: partial(memory, options.memory)}
    else:
        print(Ratio.HEADER)
    for name, part in parts.items():
        for row in part() if options.only in name else ():
            print(row, flush=True)


if __name__ == "__main__":
    main()
