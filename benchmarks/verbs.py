"""Time the command's start-up, and the verbs of a nightly job beside the least that DuckDB must do for each.

python -m benchmarks.commands [--data DIR] [--users N] [--rounds N]   # DIR holds bpr.parquet
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

import geofair_db
from benchmarks.loading import generated
from benchmarks.timing import Ratio, side_by_side

IMPORTS = "import duckdb, polars"
GAPS = "from disparity where run = 'fair' and scheme = 'majority' and basis = 'items'"
COPY = "attach 'bare.duckdb' (read_write, storage_version 'v1.4.0'); copy from database work to bare"
DELETE = "delete from geofair_deep where run_id = 1; delete from geofair_top where run_id = 1"
# The words of each command, the same call in Python, and the bare SQL.
JOBS = [
    ("measure fair", lambda db: db.measure("fair"), "from disparity where run = 'fair'"),
    ("gate fair --tolerance 0.01", lambda db: db.gate("fair", tolerance=0.01), GAPS),
    ("runs", lambda db: db.runs(), "from runs"),
    *(
        (
            f"export {run} out.{kind}{' --all-candidates' * whole}",
            partial(geofair_db.Database.export, run=run, file=f"out.{kind}", all_candidates=whole),
            f"copy (from recommendations where run = '{run}' order by user_id, rank) to 'bare.{kind}'",
        )
        for run, kind, whole in (
            ("fair", "csv", False),
            ("fair", "parquet", False),
            ("plain", "parquet", True),
        )
    ),
    ("publish out.duckdb", lambda db: db.publish("out.duckdb"), COPY),
    ("drop plain", lambda db: db.drop("plain"), DELETE),
    ("prune --keep 1", lambda db: db.prune(keep=1), f"{DELETE}; {COPY}"),
]


def prepare(candidates: pl.DataFrame) -> None:
    """Make the file of which each job gets a copy."""
    Path("original.duckdb").unlink(missing_ok=True)
    items = candidates["item_id"].unique().sort()
    country = pl.Series(["US", "US", "FR", "US", "JP", "BR|US"]).sample(
        len(items), with_replacement=True, seed=0
    )
    with geofair_db.connect("original.duckdb") as db:
        db.load_countries(pl.DataFrame({"item_id": items, "country": country}))
        db.load_candidates(candidates, run="plain")
        db.rerank("plain", into="fair")


def reset() -> None:
    """Undo what the last job did."""
    for file in (*Path().glob("out.*"), *Path().glob("bare.*")):
        file.unlink()
    shutil.copy("original.duckdb", "work.duckdb")


def process(*arguments: str) -> None:
    """Run Python with its bytecode cached, as after an ordinary installation."""
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path("bytecode").resolve())}
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | cached, check=True, stdout=subprocess.DEVNULL
    )


def ratios(size: str, rounds: int) -> Iterator[Ratio]:
    """Time each job as a whole process and in Python, from opening the file to closing it."""
    for words, call, sql in JOBS:
        verb, *rest = words.split()

        def in_python(call=call) -> None:
            with geofair_db.connect("work.duckdb") as db:
                call(db)

        def bare(sql=sql) -> None:
            with duckdb.connect("work.duckdb", read_only=DELETE not in sql) as con:
                con.execute(f"set enable_progress_bar = false; {sql}").fetchall()

        command = partial(process, "-m", "geofair_db", verb, "work.duckdb", *rest)
        jobs = (command, partial(process, "-c", IMPORTS), in_python, bare)
        seconds = side_by_side(*(step for job in jobs for step in (reset, job)), rounds=rounds)[1::2]
        goal = 2 if (verb, size) == ("measure", "small") else None
        yield Ratio(f"`geofair {words}`, {size}", seconds[0], f"`{IMPORTS}`", seconds[1], goal)
        yield Ratio(f"The same in Python, {size}", seconds[2], "bare SQL", seconds[3])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument(
        "--users", type=int, default=6000, help="of the large input, with 1,000 candidates each"
    )
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sizes = {"small": generated(200, 50)}
    if options.data and (options.data / "bpr.parquet").exists():
        sizes["large"] = pl.read_parquet(options.data / "bpr.parquet")
    elif options.users:
        sizes["large"] = generated(options.users, 1000)
    print(Ratio.HEADER)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size, candidates in sizes.items():
            prepare(candidates)
            process("-m", "geofair_db", "runs", "original.duckdb")
            for ratio in ratios(size, options.rounds):
                print(ratio, flush=True)


if __name__ == "__main__":
    main()
