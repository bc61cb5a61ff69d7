"""Time `geofair_db.repair` for each kind of candidates and labels, and what `test=` adds.

python -m benchmarks.one_call [--data DIR] [--other PYTHON] [--users 100]

DIR holds item_countries.csv, bpr.parquet and test.parquet. PYTHON has another version of geofair_db, beside
which to time what labels from a file add.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import geofair_db
from benchmarks import inputs
from benchmarks.timing import Ratio, side_by_side

FEW_USERS = 100
ROUNDS = 5
# Both goals are ratios: to what a file adds in the other version, and to the call without test ratings.
FILE_GOAL = 0.5
TEST_GOAL = 0.5
# Prints the seconds that labels from a file add. It uses nothing that version 0.2.0 lacks.
WHAT_A_FILE_ADDS = """
import statistics, sys, timeit, geofair_db, numpy as np
arrays = np.load("items.npy"), np.load("scores.npy")
db = geofair_db.connect(":memory:")
db.load_countries(sys.argv[1])
seconds = lambda labels: timeit.timeit(lambda: geofair_db.repair(arrays, labels), number=1)
print(statistics.median([seconds(sys.argv[1]) - seconds(db) for _ in range(6)][1:]))
"""


@dataclass(frozen=True)
class Experiment:
    """Candidates in the order of user and rank, the same number for each user, and those users' test."""

    countries: Path
    candidates: pl.DataFrame
    test: pl.DataFrame

    @property
    def user_ids(self) -> pl.Series:
        return self.candidates["user_id"].unique(maintain_order=True)

    def first(self, users: int) -> "Experiment":
        """Return the part that is about the first users."""
        is_kept = pl.col("user_id").is_in(self.user_ids.head(users).implode())
        return Experiment(self.countries, self.candidates.filter(is_kept), self.test.filter(is_kept))

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the item ids and the scores, with a row for each user."""
        shape = (len(self.user_ids), -1)
        items, scores = (self.candidates[name].to_numpy().reshape(shape) for name in ("item_id", "score"))
        return items, scores

    def calls(self) -> dict[str, tuple[Any, Any]]:
        """Return, for each kind of candidates, the call that lacks only labels, and a test of that kind."""
        on_arrays = partial(geofair_db.repair, self.arrays(), user_ids=self.user_ids.to_numpy())
        return {
            "arrays": (on_arrays, self.test),
            "pandas": (partial(geofair_db.repair, in_pandas(self.candidates)), in_pandas(self.test)),
            "Polars": (partial(geofair_db.repair, self.candidates), self.test),
        }


def in_pandas(frame: pl.DataFrame) -> pd.DataFrame:
    """Convert a frame without pyarrow."""
    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def read(data: Path | None, folder: Path) -> Experiment:
    """Return the real experiment, or a generated one in which one candidate in 30 is a test item."""
    if data:
        files = inputs.Files(data / "item_countries.csv", data / "bpr.parquet")
    else:
        files = inputs.write(inputs.Shape(countries=62), folder)
        pl.read_parquet(files.countries).write_csv(folder / "countries.csv")
        files = inputs.Files(folder / "countries.csv", files.candidates)
    candidates = pl.read_parquet(files.candidates).sort("user_id", "score", descending=[False, True])
    if data:
        return Experiment(files.countries.resolve(), candidates, pl.read_parquet(data / "test.parquet"))
    return Experiment(files.countries, candidates, candidates.gather_every(30).drop("score"))


def timed(experiment: Experiment) -> Iterator[str]:
    """Yield a row of the table for each kind of candidates."""
    with geofair_db.connect(":memory:") as db:
        db.load_countries(experiment.countries)
        labels = [experiment.countries, pl.read_csv(experiment.countries), db]
        for kind, (call, test) in experiment.calls().items():
            jobs = [*(partial(call, each) for each in labels), partial(call, db, test=test)]
            from_file, from_frame, from_db, with_test = side_by_side(*jobs, rounds=ROUNDS)
            ratio = (with_test - from_db) / from_db
            yield (
                f"| {len(experiment.user_ids):,} | {kind} | {from_file:.3f} | {from_frame:.3f} "
                f"| {from_db:.3f} | {with_test - from_db:.3f} | {ratio:.2f} "
                f"| {TEST_GOAL:g}{'' if ratio <= TEST_GOAL else ', missed'} |"
            )


def what_a_file_adds(experiment: Experiment, other: str, folder: Path) -> Ratio:
    """Time what labels from a file add to a call on arrays, in this version and in the other."""
    for name, array in zip(("items", "scores"), experiment.arrays(), strict=True):
        np.save(folder / f"{name}.npy", array)

    def seconds(python: str) -> float:
        command = [python, "-c", WHAT_A_FILE_ADDS, str(experiment.countries)]
        return float(subprocess.check_output(command, cwd=folder))

    rounds = [(seconds(sys.executable), seconds(other)) for _ in range(2)]
    ours, theirs = map(median, zip(*rounds, strict=True))
    what = f"What labels from a file add, {len(experiment.user_ids):,} users"
    return Ratio(what, ours, "the other version", theirs, FILE_GOAL)


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a folder of real candidates (default: generated ones)")
    parser.add_argument("--other", type=lambda path: str(Path(path).absolute()), metavar="PYTHON")
    parser.add_argument("--users", type=int, help=f"time only so many (default: {FEW_USERS}, and then all)")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        whole = read(options.data, Path(scratch))
        experiments = [whole.first(options.users)] if options.users else [whole.first(FEW_USERS), whole]
        print("| Users | Candidates | File | Frame | `Database` | `test=` adds | Of the call | Goal |")
        print("|--:|---|--:|--:|--:|--:|--:|--:|")
        for experiment in experiments:
            print(*timed(experiment), sep="\n", flush=True)
        if options.other:
            print(f"\n{Ratio.HEADER}")
            for experiment in experiments:
                print(what_a_file_adds(experiment, options.other, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
