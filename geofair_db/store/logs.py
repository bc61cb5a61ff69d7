"""Store the batches of a served run, and drop its old days."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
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
    ns, run_id = store.ns, log.run_id
    batch_no = store.value(
        f"select coalesce(max(batch_no), 0) + 1 from {ns}.geofair_batches where run_id = {run_id}"
    )
    writer = Writer(store, "geofair_impressions", f"{run_id} as run_id", f"{batch_no} as batch_no")
    texts: list[str] = []
    for block in blocks:
        for column in get_args(ids.LogId):
            if block.schema.get(column) == pl.String and column not in texts:
                writer.write()
                ids.widen(store, column)
                texts.append(column)
        writer.add(block.cast(dict.fromkeys(texts, pl.String)))
    writer.write()
    count_rows(store, _batch(log, batch_no))
    return batch_no


def count_rows(store: Store, where: str) -> None:
    """Enter these impressions in geofair_batches."""
    store.execute(
        f"""
        insert into {store.ns}.geofair_batches
        select run_id, batch_no, "day", surface, segment, count(*), sum(cast(clicked as integer))
        from {store.ns}.geofair_impressions where {where}
        group by all order by all
        """
    )


def extent(store: Store, log: Log, batch_no: int) -> tuple[int, date | None, date | None]:
    """Return a batch's number of rows, and its first and last day."""
    return store.rows(
        f"""select coalesce(sum("rows"), 0), min("day"), max("day") from {store.ns}.geofair_batches
        where {_batch(log, batch_no)}"""
    )[0]


def remove_batch(store: Store, log: Log, batch_no: int) -> None:
    """Take back a batch that was just added."""
    _delete(store, _batch(log, batch_no))


def count_in(store: Store, run: runs.Run, log: Log, batch_no: int) -> None:
    """Give the run its new size and k, and have the history measure the days that the batch opens or fills.

    That is the log's last day so far, which may have been recorded half full, and any day that an earlier
    run of this name has. The other days stay as they were first measured.
    """
    ns, batches = store.ns, f"{store.ns}.geofair_batches where run_id = {run.run_id}"
    store.execute(
        f'update {ns}.geofair_runs set k = {run.k}, "rows" = {run.rows} where run_id = {run.run_id}'
    )
    store.execute(f"delete from {store.ns}.geofair_run_weights where run_id = {run.run_id}")
    runs.save_rank_weights(store, run)
    store.execute(
        f"""
        delete from {ns}.geofair_history
        where run = ?
            and cast(created_at as date) in (select "day" from {batches} and batch_no = {batch_no})
            and (
                run_id <> {run.run_id}
                or created_at >= (select max("day") from {batches} and batch_no < {batch_no})
            )
        """,
        [run.run],
    )


def drop_days(store: Store, run: runs.Run, before: date) -> None:
    """Delete the impressions of the days before this one, and keep their figures in the history."""
    ns, own = store.ns, f"run_id = {run.run_id}"
    history.record(store, run.run, before=before)
    _delete(store, f"{own} and \"day\" < date '{before}'")
    store.execute(f"update {ns}.geofair_logs set kept_from = ? where {own}", [before])
    left = f'select sum("rows") from {ns}.geofair_batches where {own}'
    store.execute(f'update {ns}.geofair_runs set "rows" = ({left}) where {own}')


def _batch(log: Log, batch_no: int) -> str:
    return f"run_id = {log.run_id} and batch_no = {batch_no}"


def _delete(store: Store, where: str) -> None:
    for table in ("geofair_impressions", "geofair_batches"):
        store.execute(f"delete from {store.ns}.{table} where {where}")
