"""Find the impressions that a new batch shares with the earlier ones of its log, and merge them."""

from datetime import date

from geofair_db.store import logs
from geofair_db.store.logs import Log
from geofair_db.store.store import Store


def repeats(store: Store, log: Log, batch_no: int) -> bool:
    """Say whether an earlier batch has exactly the rows of this one, in any order.

    Only batches of the same size and days are read. Their hashes are not stored, since DuckDB's may change.
    """
    alike = store.rows(
        f"""
        select batch_no from {store.ns}.geofair_batches where run_id = {log.run_id} and batch_no < {batch_no}
        group by batch_no having sum("rows") = ? and min("day") = ? and max("day") = ?
        """,
        logs.extent(store, log, batch_no),
    )
    if not alike:
        return False
    sums = dict(
        store.rows(
            f"""
            select batch_no, sum(hash(hash(*columns(* exclude (run_id, batch_no)))))
            from {store.ns}.geofair_impressions
            where run_id = {log.run_id} and batch_no in ({batch_no}, {", ".join(str(n) for (n,) in alike)})
            group by batch_no
            """
        )
    )
    return sums.pop(batch_no) in sums.values()


def shared_rows(store: Store, log: Log, batch_no: int) -> tuple[int, date | None, date | None]:
    """Return how many of a batch's impressions earlier batches hold too, with their first and last day."""
    if pairs := _pairs(store, log, batch_no):
        return store.rows(f'select count(*), min("day"), max("day") from ({pairs})')[0]
    return 0, None, None


def merge_shared(store: Store, log: Log, batch_no: int) -> None:
    """Take the shared impressions out of a batch. The earlier rows keep a click that only the batch knows."""
    table = f"{store.ns}.geofair_impressions"
    store.execute(f"create temporary table geofair_pairs as {_pairs(store, log, batch_no)}")
    store.execute(
        f"""
        update {table} as held set clicked = pairs.clicked from geofair_pairs as pairs
        where held.rowid = pairs.old_row and held.clicked is distinct from pairs.clicked
        """
    )
    store.execute(f"delete from {table} where rowid in (select new_row from geofair_pairs)")
    days = f'run_id = {log.run_id} and "day" in (select "day" from geofair_pairs)'
    store.execute(f"delete from {store.ns}.geofair_batches where {days}")
    logs.count_rows(store, days)
    store.execute("drop table geofair_pairs")


def _pairs(store: Store, log: Log, batch_no: int) -> str | None:
    """Return a query that pairs a batch's rows, one to one, with earlier rows of the same impression.

    Only the days that both have are read. A column that one side leaves empty cannot tell rows apart, and
    neither can a click, which may come later than the first export.
    """
    ns, is_new = store.ns, f"batch_no = {batch_no}"
    days = store.rows(
        f"""select "day" from {ns}.geofair_batches where run_id = {log.run_id}
        group by "day" having min(batch_no) < {batch_no} and max(batch_no) = {batch_no}"""
    )
    if not days:
        return None
    listed = ", ".join(f"date '{day}'" for (day,) in days)
    rows = f'{ns}.geofair_impressions where run_id = {log.run_id} and "day" in ({listed})'
    optional = ("user_id", "request_id", "surface", "segment")
    filled = store.rows(
        f"select {', '.join(f'count({name})' for name in optional)} from {rows} group by {is_new}"
    )
    both = [name for name, *counts in zip(optional, *filled, strict=True) if all(counts)]
    key = ", ".join(['"day"', '"timestamp"', "item_id", "rank", *both])
    return f"""
        with numbered as (
            select rowid as row_no, {is_new} as is_new, {key}, clicked,
                row_number() over (partition by {is_new}, {key} order by clicked desc, rowid) as copy_no
            from {rows} and hash({key}) in (
                select hash({key}) from {rows} and {is_new}
                intersect select hash({key}) from {rows} and batch_no < {batch_no}
            )
        )
        select "day", arg_min(row_no, is_new) as old_row, arg_max(row_no, is_new) as new_row,
            max(clicked) as clicked
        from numbered group by {key}, copy_no having count(*) = 2
    """
