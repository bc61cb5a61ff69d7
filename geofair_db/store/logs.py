"""Store the batches of a served run, and drop its old days."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import get_args

import polars as pl

from geofair_db.store import history, ids, runs
from geofair_db.store.lists import Writer
from geofair_db.store.store import Store


@dataclass(frozen=True)
class Log:
    """A row of geofair_logs, whose file in sql/schema explains each field."""

    run_id: int
    first_rank: int
    last_rank: int | None
    kept_from: date | None = None


def find(store: Store, run: runs.Run) -> Log:
    """Return the settings of a served run."""
    return Log(*store.rows(f"select * from {store.ns}.geofair_logs where run_id = {run.run_id}")[0])


def start(store: Store, log: Log) -> None:
    """Record the settings of a new log."""
    store.insert_row("geofair_logs", asdict(log))


def known_names(store: Store, log: Log, column: str) -> list[str]:
    """Return the log's surfaces, or the segments of the log, the targets and the users."""
    others = ("geofair_catalogue", "geofair_own_targets", "geofair_segments") if column == "segment" else ()
    sources = [f"geofair_batches where run_id = {log.run_id}", *others]
    found = [
        store.rows(f"select distinct {column} from {store.ns}.{source} order by 1") for source in sources
    ]
    return [name for rows in found for (name,) in rows if name is not None]


def add_batch(store: Store, log: Log, blocks: Iterable[pl.DataFrame]) -> int:
    """Store rows of geofair_impressions under the log's next batch number, and return that."""
    batch_no = store.value(
        f"select coalesce(max(batch_no), 0) + 1 from {store.ns}.geofair_batches where run_id = {log.run_id}"
    )
    # A batch that a merge left no row of may have had this number.
    store.execute(f"delete from {store.ns}.geofair_time_steps where {_batch(log, batch_no)}")
    writer = Writer(store, "geofair_impressions", f"{log.run_id} as run_id", f"{batch_no} as batch_no")
    texts: list[str] = []
    for block in blocks:
        for column in get_args(ids.LogId):
            if block.schema.get(column) == pl.String and column not in texts:
                writer.write()
                ids.widen(store, column)
                texts.append(column)
        writer.add(block.cast(dict.fromkeys(texts, pl.String)))
    writer.write()
    _summarise(store, _batch(log, batch_no))
    return batch_no


def extent(store: Store, log: Log, batch_no: int) -> tuple[int, date | None, date | None]:
    """Return a batch's number of impressions, and its first and last day."""
    return store.rows(
        f"""
        select coalesce(sum(impressions), 0), min("day"), max("day") from {store.ns}.geofair_batches
        where {_batch(log, batch_no)}
        """
    )[0]


def days_of(store: Store, log: Log, batch_no: int) -> set[date]:
    """Return the days on which a batch has rows."""
    rows = store.rows(f'select distinct "day" from {store.ns}.geofair_batches where {_batch(log, batch_no)}')
    return {day for (day,) in rows}


def on_days(days: Iterable[date]) -> str:
    """Return the condition for rows of these days, of which there must be one at least."""
    dates = ", ".join(f"date '{day}'" for day in sorted(days))
    return f'"day" in ({dates})'


def remove_batch(store: Store, log: Log, batch_no: int) -> None:
    """Take back a batch that was just added."""
    _delete(store, _batch(log, batch_no))


def delete_rows(store: Store, log: Log, rows: pl.DataFrame) -> None:
    """Delete impressions, given the `row_no` and `day` of each. Their days need a `recount` afterwards."""
    if rows.is_empty():
        return
    with store.registered(rows) as gone:
        store.execute(
            f"""
            delete from {store.ns}.geofair_impressions
            where run_id = {log.run_id} and {on_days(rows["day"].unique())}
                and rowid in (select row_no from {gone})
            """
        )


def delete_summarised(store: Store, log: Log, summaries: pl.DataFrame) -> None:
    """Delete some rows of geofair_batches, and the impressions that they sum up."""
    if summaries.is_empty():
        return
    for table in ("geofair_impressions", "geofair_batches"):
        with store.registered(summaries) as gone:
            store.execute(
                f"""
                delete from {store.ns}.{table} as stored
                where run_id = {log.run_id} and {on_days(summaries["day"].unique())} and exists (
                    from {gone} as gone
                    where gone.batch_no = stored.batch_no
                        and gone."day" = stored."day"
                        and gone.surface is not distinct from stored.surface
                        and gone.segment is not distinct from stored.segment
                )
                """
            )


def recount(store: Store, log: Log, days: Collection[date]) -> None:
    """Bring geofair_batches up to date for these days."""
    if days:
        where = f"run_id = {log.run_id} and {on_days(days)}"
        store.execute(f"delete from {store.ns}.geofair_batches where {where}")
        _summarise(store, where)


def deepest_rank(store: Store, log: Log) -> int:
    """Return the deepest rank of any impression."""
    return store.value(f"select max(rank) from {store.ns}.geofair_impressions where run_id = {log.run_id}")


def resized(store: Store, run: runs.Run, k: int) -> runs.Run:
    """Give the run this k, and the number of impressions that it now holds."""
    own = f"run_id = {run.run_id}"
    impressions = store.value(f"select sum(impressions) from {store.ns}.geofair_batches where {own}")
    run = replace(run, k=k, rows=impressions)
    store.execute(f'update {store.ns}.geofair_runs set k = {run.k}, "rows" = {run.rows} where {own}')
    store.execute(f"delete from {store.ns}.geofair_run_weights where {own}")
    runs.save_rank_weights(store, run)
    return run


def drop_days(store: Store, run: runs.Run, before: date) -> None:
    """Delete the impressions of the days before this one, and keep their figures in the history."""
    own = f"run_id = {run.run_id}"
    history.record(store, run.run, before=before)
    _delete(store, f"{own} and \"day\" < date '{before}'")
    store.execute(f"update {store.ns}.geofair_logs set kept_from = ? where {own}", [before])
    resized(store, run, run.k)


def _summarise(store: Store, where: str) -> None:
    """Enter these impressions in geofair_batches."""
    store.execute(
        f"""
        insert into {store.ns}.geofair_batches
        select run_id, batch_no, "day", surface, segment, sum(coalesce(impressions, 1)), sum(clicks)
        from {store.ns}.geofair_impressions where {where}
        group by all order by all
        """
    )


def _batch(log: Log, batch_no: int) -> str:
    return f"run_id = {log.run_id} and batch_no = {batch_no}"


def _delete(store: Store, where: str) -> None:
    for table in ("geofair_impressions", "geofair_batches"):
        store.execute(f"delete from {store.ns}.{table} where {where}")
