"""Time every verb through the command and through Python, and every public view in plain SQL.

python -m benchmarks.verbs [--users N ...] [--data DIR] [--rounds N]

DIR holds bpr.parquet, train.parquet and item_countries.csv. Each verb goes beside the least that DuckDB must
do for it, with nothing checked. Times run from opening the file to closing it.
"""

import argparse
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import duckdb

import geofair_db
from benchmarks import inputs
from benchmarks.sizes import process
from benchmarks.timing import PLAIN_TOP_K, side_by_side
from benchmarks.training import PLAIN_SPLIT
from geofair_db.cli.parser import parser_of
from geofair_db.store.opening import create_file
from geofair_db.store.sqltext import statements
from geofair_db.verbs import VERBS

TOP_K = PLAIN_TOP_K.format(k=10)
SHARES = (
    "select country, count(*), sum(1 / log2(rank + 1)) from {} join countries using (item_id) group by all"
)
COPY = "attach 'copy.duckdb' (storage_version 'v1.4.0'); copy from database bare to copy"
MOST_CANDIDATES = 50_000_000
AS_PROBABILITIES = "select user_id, item_id, 1 / (1 + exp(-score)) as score from source"
MAKE_UP = "--make-up served --since 2026-01-01 --remaining 1000000 --max-shift 0.05"
ITEM_PRICES = "--candidates candidates --item-prices item_prices"


def stored(table: str) -> str:
    return f"create table {table} as from '{table}.parquet'"


# The words of each command in the order of a job, and the bare SQL.
STEPS = {
    "load-countries countries.parquet": stored("countries"),
    "load-ratings ratings.parquet": stored("ratings"),
    "split": PLAIN_SPLIT,
    "load-candidates candidates.parquet --run plain --allow-seen": stored("candidates"),
    f"load-candidates candidates.parquet --run clicks --allow-seen --query '{AS_PROBABILITIES}'": (
        f"create table clicks as with source as (from 'candidates.parquet') {AS_PROBABILITIES}"
    ),
    "rerank clicks --into odds --loss log-odds": TOP_K,
    "drop odds": "from countries",
    "drop clicks": "drop table clicks",
    "recommend mostpop --depth 50": PLAIN_TOP_K.format(k=50).replace(" top ", " popular "),
    "drop mostpop": "delete from popular",
    "load-groups genres.parquet --scheme genre": stored("genres"),
    "load-segments segments.parquet": stored("segments"),
    "load-catalogue catalogue.parquet": stored("catalogue"),
    "load-targets targets.parquet --scheme genre --basis quota": stored("targets"),
    "rerank plain --into fair --basis items": TOP_K,
    "frontier plain --basis items": TOP_K,
    "measure fair": SHARES.format("top"),
    "gate fair --tolerance 0.05 --max-unlabelled 0.5": SHARES.format("top"),
    "compare plain fair": TOP_K,
    "compare plain fair --per-segment": TOP_K,
    "report fair --out page.html": TOP_K,
    "report fair --out page.html --titles titles.parquet": TOP_K,
    "prices fair": "from countries",
    "sql fair --dialect duckdb --candidates candidates --countries countries": "from targets",
    f"sql fair --dialect trino {ITEM_PRICES}": "from targets",
    "export fair lists.csv --item-prices": "copy countries to 'bare.csv'",
    "export fair lists.csv": "copy (from top order by user_id, rank) to 'bare.csv'",
    "load-log log.parquet --run served": stored("log"),
    "load-log log.parquet --run served --append --overlap replace": (
        "delete from log; insert into log from 'log.parquet'"
    ),
    "load-log counts.parquet --run counted": stored("counts"),
    "measure served --by day": SHARES.format("log"),
    "gate served --tolerance 0.5 --max-unlabelled 0.5 --max-missing-days 0.5": SHARES.format("log"),
    "report served --out page.html --max-missing-days 0.5": SHARES.format("log"),
    f"rerank plain --into made_up --scheme genre --basis quota {MAKE_UP}": TOP_K,
    "runs": "from targets",
    "publish copy.duckdb": COPY,
    "prune --keep 1": COPY,
}
# Before this step the file holds all that the views read.
VIEWS_BEFORE = "runs"


def write_inputs(candidates: Path, countries: Path, ratings: Path | None) -> None:
    """Write the file of each loader. Those that are not given follow from the candidates."""
    rated = f"'{ratings}'" if ratings else "(select user_id, item_id, 1 + n % 5 as rating from firsts)"
    tables = {
        "candidates": f"from '{candidates}'",
        "countries": f"from '{countries}'",
        "ratings": f"from {rated}",
        "catalogue": "select distinct item_id from 'countries.parquet'",
        "genres": "select *, 'genre ' || hash(item_id) % 12 as group_name from 'catalogue.parquet'",
        "segments": "select distinct user_id, 'market ' || hash(user_id) % 5 as segment from firsts",
        "targets": "select 'genre 1' as group_name, 0.12 as min_share",
        "log": """
            select timestamp '2026-01-01' + to_hours((hash(user_id) % 720)::int) as "timestamp",
                user_id, item_id, n as rank
            from firsts order by 1, 2, 4
        """,
        "counts": """
            select "timestamp"::date as day, item_id, rank, count(*) as impressions
            from 'log.parquet' group by all
        """,
        "titles": "select item_id, 'Film ' || item_id as title from 'catalogue.parquet'",
    }
    with duckdb.connect() as con:
        con.execute(
            f"""
            set enable_progress_bar = false;
            create table firsts as
            select user_id, unnest(min_by(item_id, hash(user_id, item_id), 10)) as item_id,
                unnest(range(1, 11)) as n
            from '{candidates}' group by user_id
            """
        )
        for name, select in tables.items():
            con.execute(f"copy ({select}) to '{name}.parquet'")


def in_python(words: list[str]) -> None:
    """Call the method that these words of the command stand for."""
    options = vars(PARSER.parse_args([words[0], "python.duckdb", *words[1:]]))
    verb, file, _, _ = (options.pop(name) for name in ("verb", "database", "schema", "quiet"))
    with geofair_db.connect(file) as db:
        getattr(db, verb.__name__)(**options)


def in_sql(file: str, query: str) -> None:
    """Run SQL as a client with none of our code would, and fetch its result."""
    with duckdb.connect(file) if Path(file).exists() else create_file(Path(file)) as con:
        con.execute(f"set enable_progress_bar = false; {query}").fetchnumpy()


def one_job(figures: dict[str, list[list[float]]]) -> None:
    """Take all steps once in each interface, in turn, and add their seconds to the figures."""

    def timed(job: partial) -> float:
        for name in ("page.html", "lists.csv", "copy.duckdb"):
            Path(name).unlink(missing_ok=True)
        return side_by_side(job, rounds=1)[0]

    for file in Path().glob("*.duckdb"):
        file.unlink()
    for step, bare in STEPS.items():
        for view in (name for name in statements("views") if step == VIEWS_BEFORE and "geofair_" not in name):
            seconds = timed(partial(in_sql, "python.duckdb", of_one_run(view)))
            figures.setdefault(f"view `{view}`", []).append([seconds])
        verb, *rest = words = shlex.split(step)
        jobs = (
            partial(process, "-m", "geofair_db", verb, "command.duckdb", *rest),
            partial(in_python, words),
            partial(in_sql, "bare.duckdb", bare),
        )
        figures.setdefault(f"`{step}`", []).append([*map(timed, jobs)])


def of_one_run(view: str) -> str:
    """Return a query that reads every column of one run's rows, and hands over little."""
    with duckdb.connect("python.duckdb", read_only=True) as con:
        run = "served" if view in ("served_impressions", "disparity_by_day") else "fair"
        where = f"where run = '{run}'" if "run" in con.sql(f"from {view}").columns else ""
    return f"select bit_xor(hash(*columns(*))) from {view} {where}"


def table(title: str, rounds: int) -> Iterator[str]:
    """Yield the lines of one input's table."""
    figures: dict[str, list[list[float]]] = {}
    for _ in range(rounds):
        one_job(figures)
    start = side_by_side(partial(subprocess.run, [sys.executable, "-c", "import duckdb, polars, numpy"]))[0]
    yield f"\n### {title}\n\nTo start Python and import DuckDB, Polars and NumPy takes {start:.2f} s.\n"
    yield "| What | Command, s | Python or SQL, s | Bare SQL, s | Ratio |\n|---|--:|--:|--:|--:|"
    for what, rows in sorted(figures.items(), key=lambda entry: entry[0].startswith("view")):
        match [median(column) for column in zip(*rows, strict=True)]:
            case [command, python, bare]:
                yield f"| {what} | {command:.2f} | {python:.3f} | {bare:.3f} | {python / bare:.1f} |"
            case [seconds]:
                yield f"| {what} | | {seconds:.3f} | | |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--users", type=int, nargs="*", default=[100, 6000])
    parser.add_argument("--data", type=lambda path: Path(path).resolve())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    assert {step.split()[0].replace("-", "_") for step in STEPS} == {*VERBS}, "A verb has no step"
    with TemporaryDirectory() as folder, chdir(folder):
        for users in options.users:
            shape = inputs.Shape(users, min(1000, MOST_CANDIDATES // users), seed=options.seed)
            with inputs.generated(shape) as files:
                write_inputs(files.candidates, files.countries, None)
            print(
                *table(f"{users:,} users x {shape.depth:,}, generated", options.rounds), sep="\n", flush=True
            )
        if data := options.data:
            write_inputs(data / "bpr.parquet", data / "item_countries.csv", data / "train.parquet")
            print(*table(data.name, options.rounds), sep="\n")


PARSER = parser_of(VERBS)

if __name__ == "__main__":
    main()
