"""Time loading, appending to and measuring a log of impressions, and the cost of traffic in `disparity`.

python -m benchmarks.logs [--rows N] [--only load|counted|append|merge|measure|traffic] [--data DIR]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

import geofair_db
from benchmarks import inputs
from benchmarks.loading import BARE, bare
from benchmarks.timing import Ratio, side_by_side

ITEMS, DAYS, LIST = 20_000, 30, 10
IMPRESSIONS_PER_USER = 100
COUNTED_ROWS = 100_000
BY_HAND = """
select cast(log."timestamp" as date) as period, groups.group_name,
    sum(groups.weight) as slots, sum(groups.weight / log2(log.rank + 1)) as exposure
from geofair_impressions as log
inner join groups on groups.item_id = log.item_id
group by all
"""


def write_log(file: Path, rows: int, days: int, first_day: int = 0) -> Path:
    """Write requests of ten items in order of time. A tenth of the users make about half of them."""
    users, requests = max(rows // IMPRESSIONS_PER_USER, 1000), rows // LIST
    query = f"""
        select
            timestamp '2026-01-01' + to_seconds(86400 * {first_day} + request * 86400 * {days} // {requests})
                as "timestamp",
            cast(pow(hash(request) / 2 ^ 64, 3) * {users} as bigint) as user_id,
            request as request_id,
            cast(pow(hash(n) / 2 ^ 64, 2) * {ITEMS - 1} as bigint) as item_id,
            n % {LIST} + 1 as rank,
            ['home', 'search', 'mail'][1 + cast(hash(request, 1) % 3 as bigint)] as surface,
            hash(n, 2) % 20 = 0 as clicked
        from (select range as n, range // {LIST} as request from range({rows}))
    """
    with duckdb.connect(config={"memory_limit": "500MB"}) as con:
        con.execute(f"set enable_progress_bar = false; copy ({query}) to '{file}'")
    return file


def labelled(file: Path) -> Path:
    """Make a store with the countries of the items, of which a fifth are co-productions."""
    with inputs.generated(inputs.Shape(users=1, depth=1, items=ITEMS, countries=20)) as files:
        countries = pl.read_parquet(files.countries).with_columns(item_id=pl.int_range(ITEMS))
    file.unlink(missing_ok=True)
    with geofair_db.connect(file) as db:
        db.load_countries(countries)
    return file


def load(folder: Path, options: argparse.Namespace) -> Iterator[Ratio]:
    """Load one large file with the command, in a process whose peak memory is then known."""
    log, store = write_log(folder / "log.parquet", options.rows, DAYS), labelled(folder / "labels.duckdb")

    peaks = []

    def ours() -> None:
        (folder / "ours.duckdb").write_bytes(store.read_bytes())
        _, peak = command(folder / "ours.duckdb", log)
        peaks.append(peak)

    seconds = side_by_side(ours, partial(bare, log), rounds=options.rounds)
    yield Ratio(
        f"`load-log`, {options.rows:,} rows, peak {max(peaks):.1f} GB", seconds[0], BARE, seconds[1], 3
    )


def append(folder: Path, options: argparse.Namespace) -> Iterator[Ratio]:
    """Add a new day to a log of 90 days, and to one that has a single day."""
    rows, numbers = options.rows // 90, count()
    days = [write_log(folder / f"day-{n}.parquet", rows, 1, n) for n in range(90 + options.rounds)]

    def job(stored: int, how_many: int) -> partial[None]:
        """Each round has a store of its own if it is short, so that it stays at one day."""
        stores = [labelled(folder / f"{next(numbers)}.duckdb") for _ in range(how_many)]
        for store in stores:
            with geofair_db.connect(store) as db:
                for day in days[:stored]:
                    db.load_log(day, run="served", append=True)
        return partial(add, zip(stores * options.rounds, days[90:], strict=False))

    def add(rounds: Iterator[tuple[Path, Path]]) -> None:
        store, day = next(rounds)
        with geofair_db.connect(store) as db:
            assert db.load_log(day, run="served", append=True).rows

    long, short = side_by_side(job(90, 1), job(1, options.rounds), rounds=options.rounds)
    yield Ratio(f"append {rows:,} rows to 90 days", long, "to 1 day", short, 1.5)


def counted(folder: Path, options: argparse.Namespace) -> Iterator[Ratio]:
    """Load 100,000 rows that stand for a billion impressions, and the same rows as one impression each."""
    rows = pl.read_parquet(write_log(folder / "log.parquet", COUNTED_ROWS, DAYS))
    rows = rows.select(pl.col("timestamp").dt.date(), "item_id", "rank", "surface")
    rows.write_parquet(folder / "single.parquet")
    rows.with_columns(impressions=10**9 // COUNTED_ROWS).write_parquet(folder / "counted.parquet")
    with geofair_db.connect(labelled(folder / "counted.duckdb")) as db:

        def into_new_log(file: str) -> None:
            db.load_log(folder / file, run=uuid.uuid4().hex)

        jobs = partial(into_new_log, "counted.parquet"), partial(into_new_log, "single.parquet")
        ours, single = side_by_side(*jobs, rounds=15)
    yield Ratio("100,000 rows for a billion impressions", ours, "for 100,000", single, 1.1)


def merge(folder: Path, options: argparse.Namespace) -> Iterator[Ratio]:
    """Merge a file into a log that holds half of it, at a tenth of the rows and at all of them."""
    for rows in (options.rows // 10, options.rows):
        whole = write_log(folder / "log.parquet", rows, DAYS)
        half = folder / "half.parquet"
        pl.scan_parquet(whole).head(rows // 2).sink_parquet(half)
        plain, plain_peak = command(labelled(folder / "plain.duckdb"), whole)
        store = labelled(folder / "merged.duckdb")
        command(store, half)
        seconds, peak = command(store, whole, "--append", "--overlap", "merge")
        yield Ratio(
            f"`--overlap merge`, {rows:,} rows, peak {peak:.2f} GB",
            seconds,
            f"a plain load, peak {plain_peak:.2f} GB",
            plain,
        )


def command(store: Path, log: Path, *options: str) -> tuple[float, float]:
    """Run `load-log` in a process of its own, and return its seconds and its peak memory in GB."""
    line = [sys.executable, "-m", "geofair_db", "load-log", str(store), str(log), "--run", "served", *options]
    start = time.perf_counter()
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, line)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * bytes_per_unit / 1e9


def measure(folder: Path, options: argparse.Namespace) -> Iterator[Ratio]:
    """Measure by day, beside a query by hand on the same table."""
    with geofair_db.connect(labelled(folder / "measured.duckdb")) as db:
        db.load_log(write_log(folder / "log.parquet", options.rows, DAYS), run="served")
    with geofair_db.connect(folder / "measured.duckdb") as db:
        for scheme in ("majority", "country"):
            db.con.execute(
                "create or replace temp table groups as from item_groups where scheme = ?", [scheme]
            )
            ours = partial(db.measure, "served", scheme=scheme, basis="items", by="day")
            jobs = ours, partial(ours, margins=True), lambda: db.con.execute(BY_HAND).fetchall()
            plain, with_margins, by_hand = side_by_side(*jobs, rounds=options.rounds)
            yield Ratio(f"`measure --by day`, {scheme}", plain, "join and group by hand", by_hand, 2)
            yield Ratio(f"the same with `--margins`, {scheme}", with_margins, "the same", by_hand, 4)


def traffic(folder: Path, options: argparse.Namespace) -> Iterator[Ratio]:
    """Read the view for a run whose users' weights span a factor of 100."""
    if options.data:
        files = inputs.Files(options.data / "item_countries.csv", options.data / "bpr.parquet")
    else:
        files = inputs.write(inputs.Shape(), folder)
    with inputs.loaded(files) as bench:
        users = bench.db.frame("select distinct user_id from top_k order by 1")
        visits = users.with_columns(weight=100 ** np.random.default_rng(0).random(users.height))
        bench.db.load_candidates(
            files.candidates, run="weighed", traffic=visits, rank_weights="geometric:0.8"
        )
        for run, what in (("plain", "`disparity`"), ("weighed", "`disparity` with traffic")):
            query = partial(bench.db._store.rows, f"from disparity where run = '{run}'")
            ours, plain = side_by_side(query, bench.plain_top_k, rounds=7)
            yield Ratio(what, ours, "plain query", plain, 0.2)


def main() -> None:
    """Print a row for each comparison."""
    parts = {part.__name__: part for part in (load, counted, append, merge, measure, traffic)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--data", type=Path, help="a folder with bpr.parquet and item_countries.csv")
    options = parser.parse_args()
    print(Ratio.HEADER)
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            for row in parts[name](Path(folder), options):
                print(row, flush=True)


if __name__ == "__main__":
    main()
