"""Time the verbs that score lists against a test split, on a large run, beside the plain query.

python -m benchmarks.large_run [--users N] [--rounds N] [--memory]

Times run from opening the file to closing it. --memory runs each command once instead, for its peak memory.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import duckdb

import geofair_db
from benchmarks import inputs
from benchmarks.sizes import process
from benchmarks.timing import Ratio, side_by_side
from benchmarks.verbs import TOP_K, in_python, in_sql

DEPTH = 50
ITEMS = 5000
TRAINING_PER_USER = 8
TEST_PER_USER = 2
# The words of each command, and the most that it should take beside the plain query.
GOALS = {
    "rerank plain --into fair --replace": 0.8,
    "frontier plain": 2,
    "compare plain fair": 0.7,
    "report fair --out page.html --replace": 2.5,
    "measure fair": None,
}


def write_ratings(files: inputs.Files) -> None:
    """Draw each user's test items from their candidates, and their training items from all others."""
    with duckdb.connect() as con:
        con.execute(
            f"""
            set enable_progress_bar = false;
            create view candidates as from '{files.candidates}';
            create table test as
            select user_id, unnest(min_by(item_id, hash(user_id, item_id), {TEST_PER_USER})) as item_id
            from candidates group by user_id;
            create table drawn as
            select user_id, item_id
            from (select distinct user_id from test)
            cross join range({TRAINING_PER_USER}) as draws (draw)
            inner join read_parquet('{files.countries}', file_row_number = true)
                on file_row_number = hash(user_id * {TRAINING_PER_USER} + draw) % {ITEMS};
            copy (
                select *, 'test' as part from test
                union all
                select *, 'train' as part from (from drawn except select user_id, item_id from candidates)
                order by user_id, item_id
            ) to 'ratings.parquet'
            """
        )


def write_files(users: int, seed: int) -> None:
    """Write our file with a run and its repair, and another file with the bare candidates."""
    with inputs.generated(inputs.Shape(users, DEPTH, ITEMS, seed=seed)) as files:
        write_ratings(files)
        with geofair_db.connect("python.duckdb") as db:
            db.load_countries(files.countries)
            db.load_ratings("ratings.parquet")
            db.load_candidates(files.candidates, run="plain")
            repair = db.rerank("plain", into="fair")
        assert repair.ndcg, "The lists were not scored"
        in_sql("bare.duckdb", f"create table candidates as from '{files.candidates}'")


def print_times(rounds: int) -> None:
    jobs = [partial(in_python, command.split()) for command in GOALS]
    plain, *times = side_by_side(partial(in_sql, "bare.duckdb", TOP_K), *jobs, rounds=rounds)
    print(Ratio.HEADER)
    for (command, goal), seconds in zip(GOALS.items(), times, strict=True):
        print(Ratio(f"`{command.split()[0]}`", seconds, "plain query", plain, goal))


def print_memory() -> None:
    print("| Command | Seconds | Peak GB |\n|---|--:|--:|")
    for command in GOALS:
        verb, *rest = command.split()
        start = time.perf_counter()
        peak = process("-m", "geofair_db", verb, "python.duckdb", *rest)
        print(f"| `{verb}` | {time.perf_counter() - start:.1f} | {peak:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--users", type=int, default=300_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--memory", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as folder, chdir(folder):
        # In a process of its own, since a child's peak memory is at least that of its parent.
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as writer:
            writer.submit(write_files, options.users, options.seed).result()
        if options.memory:
            print_memory()
        else:
            print_times(options.rounds)


if __name__ == "__main__":
    main()
