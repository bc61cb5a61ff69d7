"""Find the precision of the times in each part of a log, as the step between them in microseconds."""

from collections.abc import Collection
from itertools import pairwise

import polars as pl

from geofair_db.store.logs import Log
from geofair_db.store.store import Store

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
STEPS = (1, 10, 100, 1_000, 10_000, 100_000, SECOND, MINUTE, HOUR, DAY)
# Fewer times than this may all fall on whole minutes by chance, or because a timer sent them.
ENOUGH_ROUND_TIMES = 10
PART = ["batch_no", "part_no"]


def of_parts(store: Store, log: Log, batch_numbers: Collection[int]) -> pl.DataFrame:
    """Return batch_no, part_no and step for the parts of some batches. Each batch is read only once."""
    stored = f"{store.ns}.geofair_time_steps where run_id = {log.run_id}"
    known = {batch_no for (batch_no,) in store.rows(f"select distinct batch_no from {stored}")}
    if unknown := set(batch_numbers) - known:
        _record(store, log, unknown)
    return store.frame(f"select batch_no, part_no, step from {stored}")


def _record(store: Store, log: Log, batch_numbers: Collection[int]) -> None:
    rows = f"""(
        select run_id, batch_no, part_no, epoch_us("timestamp") as micros from {store.ns}.geofair_impressions
        where run_id = {log.run_id} and batch_no in ({", ".join(map(str, batch_numbers))})
    )"""
    cases = " ".join(f"when micros % {coarser} <> 0 then {step}" for step, coarser in pairwise(STEPS))
    steps = store.frame(
        f"select run_id, batch_no, part_no, min(case {cases} else {DAY} end) as step from {rows} group by all"
    )
    is_round = pl.col("step").is_in([MINUTE, HOUR])
    if not steps.filter(is_round).is_empty():
        times = store.frame(
            f"""
            select batch_no, part_no, count(distinct micros) as times
            from {rows} where micros % {MINUTE} = 0 group by all
            """
        )
        by_chance = is_round & (pl.col("times") < ENOUGH_ROUND_TIMES)
        steps = steps.join(times, on=PART, how="left")
        steps = steps.with_columns(step=pl.when(by_chance).then(SECOND).otherwise("step")).drop("times")
    store.insert("geofair_time_steps", steps)
