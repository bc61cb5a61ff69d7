"""Time the query of `sql --item-prices` in one engine, beside the engine's plain query.

python -m benchmarks.item_prices ENGINE [--data DIR] [--baseline PYTHON] [--rounds 3]

DIR holds bpr.parquet and item_countries.csv. PYTHON has another version of geofair_db, whose `sql --prices`
is timed too. The engine is started on loopback, as in the tests.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks import inputs
from benchmarks.engines import PLAIN, RUNS, YARDSTICK, finish, fitted, stock
from benchmarks.timing import Ratio, side_by_side
from tests.engines import servers, warehouses

STARTS = {
    "duckdb": lambda: nullcontext(servers.DuckDB()),
    "postgres": servers.postgres,
    "spark": partial(servers.spark, "4g", brief=False),
    "trino": partial(warehouses.trino, "4g", brief=False),
    "clickhouse": warehouses.clickhouse,
}
SCHEMES = {"two groups": "majority", "every country": "country"}
# Java compiles what runs often, so its first rounds are slow.
WARM_UP_ROUNDS = {"spark": 2, "trino": 3}
BASELINE_SCRIPT = """
import pathlib, sys, geofair_db
countries, candidates, dialect, *schemes = sys.argv[1:]
db = geofair_db.connect(":memory:")
db.load_countries(countries)
db.load_candidates(candidates, run="plain")
for scheme in schemes:
    db.rerank("plain", into=scheme, scheme=scheme)
    db.export(scheme, f"{scheme}.parquet", prices=True)
    tables = {"candidates": "candidates", "countries": "countries", "prices": f"old_{scheme}"}
    pathlib.Path(f"{scheme}.sql").write_text(db.sql(scheme, dialect=dialect, **tables))
"""


def our_queries(engine, files: inputs.Files, folder: Path) -> list[str]:
    """Give the engine all tables, and return a query for each scheme."""
    queries = []
    with fitted(files, {run: RUNS[run] for run in SCHEMES}) as db:
        stock(engine, files, db)
        for run, scheme in SCHEMES.items():
            db.export(run, folder / "items.parquet", item_prices=True, replace=True)
            engine.put(f"new_{scheme}", pl.read_parquet(folder / "items.parquet"))
            queries.append(
                db.sql(run, dialect=engine.dialect, candidates="candidates", item_prices=f"new_{scheme}")
            )
    if engine.dialect == "trino":
        engine.execute("analyze candidates", *(f"analyze new_{scheme}" for scheme in SCHEMES.values()))
    return queries


def baseline_queries(engine, files: inputs.Files, folder: Path, python: str) -> list[str]:
    """Let the other version fit the same schemes, give the engine its prices, and return its queries."""
    arguments = [files.countries.resolve(), files.candidates.resolve(), engine.dialect, *SCHEMES.values()]
    subprocess.run([python, "-c", BASELINE_SCRIPT, *arguments], cwd=folder, check=True)
    for scheme in SCHEMES.values():
        engine.put(f"old_{scheme}", pl.read_parquet(folder / f"{scheme}.parquet"))
    return [(folder / f"{scheme}.sql").read_text() for scheme in SCHEMES.values()]


def ratios(engine, ours: list[str], baselines: list[str], rounds: int) -> Iterator[Ratio]:
    jobs = [partial(finish, engine, query) for query in (PLAIN, *ours, *baselines)]
    if engine.dialect in WARM_UP_ROUNDS:
        side_by_side(*jobs, rounds=WARM_UP_ROUNDS[engine.dialect])
    plain, *seconds = side_by_side(*jobs, rounds=rounds)
    goal = 2 if engine.dialect in ("trino", "clickhouse") else None
    for index, run in enumerate(SCHEMES):
        what = f"{engine.dialect}: item prices, {run}"
        yield Ratio(what, seconds[index], YARDSTICK, plain, goal)
        if baselines:
            yield Ratio(what, seconds[index], "the other version's `--prices`", seconds[len(ours) + index], 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=STARTS)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--baseline", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if reason := servers.missing(arguments.engine):
        parser.error(f"{arguments.engine} {reason}")
    if data := arguments.data:
        source = nullcontext(inputs.Files(data / "item_countries.csv", data / "bpr.parquet"))
    else:
        source = inputs.generated(inputs.Shape(countries=40))

    with source as files, STARTS[arguments.engine]() as engine, tempfile.TemporaryDirectory() as name:
        ours = our_queries(engine, files, Path(name))
        baselines = (
            baseline_queries(engine, files, Path(name), arguments.baseline) if arguments.baseline else []
        )
        print(Ratio.HEADER)
        for ratio in ratios(engine, ours, baselines, arguments.rounds):
            print(ratio)


if __name__ == "__main__":
    main()
