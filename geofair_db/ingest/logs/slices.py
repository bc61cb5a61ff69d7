"""Read the rows that a new batch may share with its log, or its files with each other, a slice at a time.

Rows are compared across *sides*. All earlier batches form one side, since their overlaps are settled, and
each file of the new batch is another. Three filters keep most rows from being read at all: the days that
two sides share, the hours that they share, and a hash of what must be equal.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise

import polars as pl

from geofair_db.ingest.logs import time_steps
from geofair_db.ingest.logs.pairing import NAMES, OPTIONAL
from geofair_db.ingest.logs.time_steps import DAY, MINUTE, PART, SECOND
from geofair_db.store import logs, memory
from geofair_db.store.logs import Log
from geofair_db.store.store import Store

# The side of the earlier batches. That of a new file is its part_no, which counts from 1.
STORED = -1
# The one side of all new files that have only dates, unless the files are to be merged.
DATED_FILES = 0
# About so many rows are in memory at once.
SLICE_ROWS = 400_000
# They are paired outside DuckDB, whose cache must shrink to leave them room.
CACHE_MEBIBYTES = 384
ONE_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Comparison:
    """Which rows to compare: those of a batch, with earlier batches or only among its files."""

    log: Log
    batch_no: int
    has_several_files: bool
    with_stored: bool
    # Files that have only dates rightly hold equal rows, unless the user says that they overlap.
    among_dated_files: bool


def read(store: Store, comparison: Comparison) -> Iterator[pl.DataFrame]:
    """Yield rows as `pairing` takes them, each with its `side`. Rows that may pair come in the same slice."""
    spans = _spans(store, comparison)
    if spans is None:
        return
    sides = spans.select(*PART, "step", "side").unique()
    for days in _groups_of_days(spans.join(_shared_times(spans), on="day")):
        compared = _rows_in_shared_times(store, comparison, days)
        for in_slice in _slice_conditions(store, compared, days):
            with memory.bounded(store, CACHE_MEBIBYTES):
                rows = store.frame(_possible_pairs(f"{compared} and {in_slice}", comparison.batch_no, days))
            if not rows.is_empty():
                yield rows.join(sides, on=PART).with_columns(changed=False)


def _spans(store: Store, comparison: Comparison) -> pl.DataFrame | None:
    """Return a row for each part and day that it shares: its side, step, times and filled columns.

    A time may have been rounded up to midnight. So a part's rows at the end of a day that has finer times are
    one more span of that day, which is marked `at_midnight`.
    """
    days = _shared_days(store, comparison)
    if not days:
        return None
    filled = ", ".join(f"count({name}) = count(*) as fills_{name}" for name in OPTIONAL)
    figures = f"""
        batch_no, part_no, count(*) as "rows", count(impressions) > 0 as is_counted, {filled},
        epoch_us(min("timestamp")) as first_time, epoch_us(max("timestamp")) as last_time
    """
    rows = _rows(store, comparison)
    spans = store.frame(
        f"""
        select "day", false as at_midnight, {figures} from {rows} and {logs.on_days(days)} group by all
        union all
        select "day" - 1, true, {figures}
        from {rows} and {logs.on_days(day + ONE_DAY for day in days)} and "timestamp" = "day"::timestamp
        group by all
        """
    )
    spans = spans.join(time_steps.of_parts(store, comparison.log, set(spans["batch_no"])), on=PART)
    finest_step = pl.col("step").filter(~pl.col("at_midnight")).min().over("day")
    may_be_rounded = (pl.col("step") > finest_step) & (pl.col("step") <= MINUTE)
    spans = spans.filter(~pl.col("at_midnight") | may_be_rounded)
    adds_up = (pl.col("step") == DAY) & (not comparison.among_dated_files)
    side = pl.when(pl.col("batch_no") < comparison.batch_no).then(STORED).when(adds_up).then(DATED_FILES)
    return spans.with_columns(side=side.otherwise("part_no"))


def _shared_days(store: Store, comparison: Comparison) -> list[date]:
    """Return the days on which the batch meets an earlier one, or two of its files meet."""
    days = []
    if comparison.with_stored:
        days += store.rows(
            f"""
            select "day" from {store.ns}.geofair_batches where run_id = {comparison.log.run_id}
            group by "day"
            having min(batch_no) < {comparison.batch_no} and max(batch_no) = {comparison.batch_no}
            """
        )
    if comparison.has_several_files:
        days += store.rows(
            f"""
            select "day" from {_rows(store, comparison)} and batch_no = {comparison.batch_no}
            group by "day" having min(part_no) < max(part_no)
            """
        )
    return sorted({day for (day,) in days})


def _shared_times(spans: pl.DataFrame) -> pl.DataFrame:
    """Return `since` and `until` for each day on which the times of two sides meet, in microseconds.

    A time may lie up to a step from the true one, so all bounds are widened by that.
    """
    by_side = spans.group_by("day", "side").agg(
        start=(pl.col("first_time") - pl.col("step") // 2).min(),
        end=(pl.col("last_time") + pl.col("step")).max(),
        step=pl.max("step"),
    )
    in_order = by_side.sort("start").with_columns(
        earlier_end=pl.col("end").cum_max().shift().over("day"), step=pl.max("step").over("day")
    )
    meeting = in_order.filter(pl.col("start") < pl.col("earlier_end"))
    return meeting.group_by("day").agg(
        since=(pl.col("start") - pl.col("step")).min(),
        until=(pl.min_horizontal("end", "earlier_end") + pl.col("step")).max(),
    )


def _groups_of_days(spans: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield the spans of consecutive days, as many as fill a slice, so that small days cost few queries.

    Two days stay together if rows at the midnight between them could belong to either.
    """
    group: list[pl.DataFrame] = []
    row_count = 0
    for day in spans.sort("day").partition_by("day"):
        day_rows = int(day["rows"].sum())
        is_linked = bool(group) and day["day"][0] in _days_of_rows(group[-1])
        if group and row_count + day_rows > SLICE_ROWS and not is_linked:
            yield pl.concat(group)
            group = []
            row_count = 0
        group.append(day)
        row_count += day_rows
    if group:
        yield pl.concat(group)


def _days_of_rows(spans: pl.DataFrame) -> set[date]:
    """Return the days under which the rows of some spans are stored."""
    return {*spans["day"], *(day + ONE_DAY for day in spans.filter("at_midnight")["day"])}


def _rows_in_shared_times(store: Store, comparison: Comparison, spans: pl.DataFrame) -> str:
    since, until = spans.select(pl.min("since"), pl.max("until")).row(0)
    return f"""
        {_rows(store, comparison)} and {logs.on_days(_days_of_rows(spans))}
        and "timestamp" between make_timestamp({since}) and make_timestamp({until})
    """


def _slice_conditions(store: Store, rows: str, spans: pl.DataFrame) -> list[str]:
    """Return conditions that divide the rows into slices, and part no pair.

    Slices of time are best, since most logs are stored in that order and DuckDB then skips the other rows.
    But dates cannot be divided, and times of two precisions could fall on both sides of a cut.
    """
    count = math.ceil(int(spans["rows"].sum()) / SLICE_ROWS)
    if count == 1:
        return ["true"]
    if spans["step"].n_unique() > 1 or spans["step"][0] > SECOND:
        return [f"hash(item_id, rank) % {count} = {number}" for number in range(count)]
    shares = [number / count for number in range(1, count)]
    cuts = store.value(f'select approx_quantile("timestamp", {shares}::float[]) from {rows}')
    bounds = ["-infinity", *sorted(set(cuts or ())), "infinity"]
    return [f"\"timestamp\" >= '{start}' and \"timestamp\" < '{end}'" for start, end in pairwise(bounds)]


def _possible_pairs(rows: str, batch_no: int, spans: pl.DataFrame) -> str:
    """Return a query for the rows that agree with one of another file in all that every row tells."""
    optional = NAMES if spans["is_counted"].any() else OPTIONAL
    columns = ["item_id", "rank", *(name for name in optional if spans[f"fills_{name}"].all())]
    if spans["step"].n_unique() == 1:
        columns.append('"timestamp"')
    key = f"hash({', '.join(columns)})"
    file_no = f"if(batch_no < {batch_no}, {STORED}, part_no)"
    return f"""
        select rowid as row_no, * from {rows}
        and {key} in (select {key} from {rows} group by all having min({file_no}) < max({file_no}))
    """


def _rows(store: Store, comparison: Comparison) -> str:
    batches = "true" if comparison.with_stored else f"batch_no = {comparison.batch_no}"
    return f"{store.ns}.geofair_impressions where run_id = {comparison.log.run_id} and {batches}"
