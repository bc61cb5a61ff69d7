"""Time the SELECT of `sql` in each engine, Spark's whole fit, and transfers to and from PostgreSQL.

python -m benchmarks.engines [--data DIR] [--only ENGINE]       # DIR holds bpr.parquet and item_countries.csv
python -m benchmarks.engines --growth 10000 100000 [--only ENGINE]   # that many users with 200 candidates

It starts its own servers on loopback, and leaves out an engine that is not installed.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path

import polars as pl

import geofair_db
from benchmarks import inputs
from benchmarks.timing import Ratio, side_by_side
from tests.engines import servers

PLAIN = """
select * from (
    select user_id, item_id, score,
        row_number() over (partition by user_id order by score desc, item_id) as rank
    from candidates
) as ranked where rank <= 10
"""
YARDSTICK = "its plain top-k query"
RUNS = {
    "two groups": {},
    "continents, guard rails": {"scheme": "continent", "protect_top": 2, "max_changes": 3},
    "5 segments": {"per_segment": True},
    "every country": {"scheme": "country"},
}
FITTED_USERS = 10_000


def fitted(files: inputs.Files, runs: dict) -> geofair_db.Database:
    """Return a database with prices for each run, fitted on the first users."""
    rows = pl.scan_parquet(files.candidates)
    users = rows.select("user_id").unique().sort("user_id").collect()
    db = geofair_db.connect(":memory:")
    db.load_countries(files.countries)
    db.load_candidates(rows.filter(pl.col("user_id") <= users.head(FITTED_USERS)[-1, 0]), run="plain")
    db.load_segments(users.with_columns(segment=pl.format("s{}", pl.int_range(pl.len()) % 5)))
    for run, options in runs.items():
        db.rerank("plain", into=run, **options)
    return db


def stock(engine, files: inputs.Files, db: geofair_db.Database) -> None:
    """Give an engine its tables. Spark reads Parquet, as it would in a warehouse."""
    engine.put("countries", db.frame("select item_id, country from geofair_item_countries"))
    engine.put("segments", db.frame("from geofair_segments"))
    if engine.dialect == "spark":
        engine.session.read.parquet(str(files.candidates)).createOrReplaceTempView("candidates")
    else:
        engine.put("candidates", pl.read_parquet(files.candidates))


def finish(engine, select: str) -> None:
    """Run a query to its end, without handing the rows to Python."""
    if engine.dialect == "spark":
        engine.session.sql(select).write.format("noop").mode("overwrite").save()
    elif engine.dialect == "duckdb":
        engine.execute(f"create or replace table top as {select}")
    elif engine.dialect == "clickhouse":
        engine.execute(f"create or replace table lists engine Memory as {select}")
    else:
        engine.execute("drop table if exists top", f"create table top as {select}")


def selects(engine, db: geofair_db.Database, runs: dict, note: str, rounds: int) -> Iterator[Ratio]:
    """Time each run's SELECT, and the first with a table of prices, after rounds that warm the compilers."""
    first = next(iter(runs))
    with tempfile.TemporaryDirectory() as folder:
        db.export(first, file := Path(folder) / "prices.parquet", prices=True)
        engine.put("prices", pl.read_parquet(file))
    names = {name: name for name in ("candidates", "countries", "segments")}
    texts = [PLAIN, *(db.sql(run, dialect=engine.dialect, **names) for run in runs)]
    texts.append(db.sql(first, dialect=engine.dialect, prices="prices", **names))
    jobs = [partial(finish, engine, text) for text in texts]
    side_by_side(*jobs, rounds=1 + (engine.dialect == "spark"))
    plain, *ours, from_table = side_by_side(*jobs, rounds=rounds)
    for run, seconds in zip(runs, ours, strict=True):
        yield Ratio(f"{engine.dialect}: SELECT, {run}{note}", seconds, YARDSTICK, plain, 2)
    yield Ratio(f"{engine.dialect}: SELECT, prices in a table{note}", from_table, "constants", ours[0], 1.2)


def without_jit(engine, ratios: Iterator[Ratio]) -> Iterator[Ratio]:
    """Take some timings in PostgreSQL as the dbt package runs there."""
    engine.execute("set jit = off")
    yield from ratios
    engine.execute("reset jit")


def whole_fit(engine, db: geofair_db.Database, schemes: list[str], note: str, rounds: int) -> Iterator[Ratio]:
    """Time Spark from the candidates to the finished lists, and say how near they are."""
    from geofair_db.engines.spark import repair

    for scheme in schemes:
        gaps = []

        def fit(scheme: str = scheme, gaps: list = gaps) -> None:
            repaired = repair(engine.session.table("candidates"), db, scheme=scheme)
            repaired.lists.write.format("noop").mode("overwrite").save()
            repaired.lists.unpersist()
            off = repaired.outcomes.select((pl.col("visibility", "exposure") - pl.col("min_share")).abs())
            gaps.append(off.max().max_horizontal().item())

        fit()
        ours, plain = side_by_side(fit, partial(finish, engine, PLAIN), rounds=rounds)
        yield Ratio(f"spark: fit and apply, {scheme}{note} (gap {max(gaps):.5f})", ours, YARDSTICK, plain, 3)


def transfers(engine, db: geofair_db.Database, folder: Path) -> Iterator[Ratio]:
    """Time both directions beside psql's \\copy of the same rows."""

    def psql(command: str) -> None:
        subprocess.run([engine.programs / "psql", engine.url, "--quiet", "--command", command], check=True)

    def load() -> None:
        with geofair_db.connect(":memory:") as fresh:
            fresh.load_candidates(engine.url, table="candidates", run="plain")

    ours, copy = side_by_side(load, partial(psql, f"\\copy candidates to '{folder}/out.csv' csv"), rounds=3)
    yield Ratio("postgres: `load-candidates`, checked and stored", ours, "`COPY TO`", copy, 2)
    for what, everything in (("the top 10", False), ("all candidates", True)):
        db.export("plain", folder / "in.csv", all_candidates=everything, replace=True)
        export = partial(
            db.export, "plain", engine.url, table="sent", all_candidates=everything, replace=True
        )

        def afresh(export=export) -> None:
            engine.execute("drop table if exists sent")
            export()

        def copy_in() -> None:
            engine.execute("drop table if exists copied", "create table copied (like sent)")
            psql(f"\\copy copied from '{folder}/in.csv' csv header")

        new, over, copy = side_by_side(afresh, export, copy_in, rounds=3)
        yield Ratio(f"postgres: `export`, {what}", new, "`COPY FROM`", copy, 2)
        yield Ratio(f"postgres: `export --replace`, {what}", over, "`COPY FROM`", copy, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", choices=["duckdb", "postgres", "spark"])
    parser.add_argument("--growth", type=int, nargs="+", metavar="USERS")
    parser.add_argument("--countries", type=int, default=6, help="with --growth: how many to generate")
    arguments = parser.parse_args()
    sources = {
        f", {n:,} users x 200": inputs.generated(
            inputs.Shape(users=n, depth=200, countries=arguments.countries)
        )
        for n in arguments.growth or ()
    }
    if data := arguments.data:
        sources[""] = nullcontext(inputs.Files(data / "item_countries.csv", data / "bpr.parquet"))
    starts = {
        "duckdb": lambda: nullcontext(servers.DuckDB()),
        "postgres": servers.postgres,
        "spark": partial(servers.spark, "4g", brief=False),
    }
    print(Ratio.HEADER)
    with ExitStack() as stack:
        folder, engines = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        for name in [arguments.only] if arguments.only else starts:
            if reason := servers.missing(name):
                print(f"Left out: {name} {reason}", file=sys.stderr)
            else:
                engines.append(stack.enter_context(starts[name]()))
        for note, source in (sources or {"": inputs.generated(inputs.Shape(countries=40))}).items():
            runs, rounds = (
                ({name: RUNS[name] for name in ("two groups", "every country")}, 1) if note else (RUNS, 3)
            )
            with source as files, fitted(files, runs) as db:
                for engine in engines:
                    stock(engine, files, db)
                    parts = [selects(engine, db, runs, note, rounds)]
                    if engine.dialect == "postgres":
                        parts.append(
                            without_jit(engine, selects(engine, db, runs, f"{note}, no JIT", rounds))
                        )
                    if engine.dialect == "spark":
                        parts.append(
                            whole_fit(
                                engine, db, ["majority"] if note else ["majority", "continent"], note, rounds
                            )
                        )
                    if engine.dialect == "postgres" and not note:
                        parts.append(transfers(engine, db, folder))
                    for ratio in (ratio for part in parts for ratio in part):
                        print(ratio, flush=True)


if __name__ == "__main__":
    main()
