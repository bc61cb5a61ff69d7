"""Find the impressions that a new batch shares with the earlier ones of its log, and merge them."""

from datetime import date

from geofair_db.store import logs
from geofair_db.store.logs import Log
from geofair_db.store.store import Store

# Two rows are the same impression if they agree in these, and in the optional columns that both sides fill.
# A click is not among them, since it may come later than the first export.
KEY_COLUMNS = ('"day"', '"timestamp"', "item_id", "rank")
OPTIONAL_KEY_COLUMNS = ("user_id", "request_id", "surface", "segment")


def is_repeat(store: Store, log: Log, batch_no: int) -> bool:
    """Say whether an earlier batch has exactly the rows of this one, in any order.

    Only batches of the same size and days are read. Their hashes are not stored, since DuckDB's may change.
    """
    same_extent = store.rows(
        f"""
        select batch_no from {store.ns}.geofair_batches where run_id = {log.run_id} and batch_no < {batch_no}
        group by batch_no having sum("rows") = ? and min("day") = ? and max("day") = ?
        """,
        logs.extent(store, log, batch_no),
    )
    if not same_extent:
        return False
    earlier_numbers = ", ".join(str(number) for (number,) in same_extent)
    checksums = dict(
        store.rows(
            f"""
            select batch_no, sum(hash(hash(*columns(* exclude (run_id, batch_no)))))
            from {store.ns}.geofair_impressions
            where run_id = {log.run_id} and batch_no in ({batch_no}, {earlier_numbers})
            group by batch_no
            """
        )
    )
    new_checksum = checksums.pop(batch_no)
    return new_checksum in checksums.values()


def shared_rows(store: Store, log: Log, batch_no: int) -> tuple[int, date | None, date | None]:
    """Return how many of a batch's impressions earlier batches hold too, with their first and last day."""
    pairs = _pairs_query(store, log, batch_no)
    if pairs is None:
        return 0, None, None
    return store.rows(f'select count(*), min("day"), max("day") from ({pairs})')[0]


def merge_shared(store: Store, log: Log, batch_no: int) -> None:
    """Take the shared impressions out of a batch. The earlier rows keep a click that only the batch knows."""
    table = f"{store.ns}.geofair_impressions"
    store.execute(f"create temporary table geofair_pairs as {_pairs_query(store, log, batch_no)}")
    store.execute(
        f"""
        update {table} as stored set clicked = pairs.clicked from geofair_pairs as pairs
        where stored.rowid = pairs.old_row and stored.clicked is distinct from pairs.clicked
        """
    )
    store.execute(f"delete from {table} where rowid in (select new_row from geofair_pairs)")
    on_changed_days = f'run_id = {log.run_id} and "day" in (select "day" from geofair_pairs)'
    store.execute(f"delete from {store.ns}.geofair_batches where {on_changed_days}")
    logs.count_rows(store, on_changed_days)
    store.execute("drop table geofair_pairs")


def _pairs_query(store: Store, log: Log, batch_no: int) -> str | None:
    """Return a query that pairs a batch's rows, one to one, with earlier rows of the same impression.

    Equal rows are numbered on each side, and the nth new copy goes with the nth old one. The query gives
    day, old_row, new_row and clicked. There is none if the batch shares no day with earlier ones.
    """
    days = _shared_days(store, log, batch_no)
    if not days:
        return None
    day_list = ", ".join(f"date '{day}'" for day in days)
    rows_of_days = f'{store.ns}.geofair_impressions where run_id = {log.run_id} and "day" in ({day_list})'
    is_new = f"batch_no = {batch_no}"
    key = ", ".join([*KEY_COLUMNS, *_filled_on_both_sides(store, rows_of_days, is_new)])
    # The hashes pick out the few rows that may have a partner, so that only those are sorted.
    return f"""
        with numbered as (
            select rowid as row_no, {is_new} as is_new, {key}, clicked,
                row_number() over (partition by {is_new}, {key} order by clicked desc, rowid) as copy_no
            from {rows_of_days} and hash({key}) in (
                select hash({key}) from {rows_of_days} and {is_new}
                intersect select hash({key}) from {rows_of_days} and batch_no < {batch_no}
            )
        )
        select "day", arg_min(row_no, is_new) as old_row, arg_max(row_no, is_new) as new_row,
            max(clicked) as clicked
        from numbered group by {key}, copy_no having count(*) = 2
    """


def _shared_days(store: Store, log: Log, batch_no: int) -> list[date]:
    """Return the days on which both this batch and an earlier one have rows."""
    days = store.rows(
        f"""
        select "day" from {store.ns}.geofair_batches where run_id = {log.run_id}
        group by "day" having min(batch_no) < {batch_no} and max(batch_no) = {batch_no}
        """
    )
    return [day for (day,) in days]


def _filled_on_both_sides(store: Store, rows: str, is_new: str) -> list[str]:
    """Return the optional columns with a value among both old and new rows. Others tell no rows apart."""
    counts = ", ".join(f"count({column})" for column in OPTIONAL_KEY_COLUMNS)
    counts_by_side = store.rows(f"select {counts} from {rows} group by {is_new}")
    return [
        column
        for place, column in enumerate(OPTIONAL_KEY_COLUMNS)
        if all(side[place] > 0 for side in counts_by_side)
    ]
