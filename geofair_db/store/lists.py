"""Store ranked candidates in the layout that the re-ranker reads."""

from collections.abc import Iterable

import polars as pl

from geofair_db.store.store import Store

# Most re-ranking needs only the ranks just below k, so this many are stored apart from the deeper ones.
# A read of the near ranks can then skip the row groups that hold the others.
NEAR_RANKS = 54
# DuckDB compresses a row group at a time, and gives each batch of a stream to one thread.
ROW_GROUP = 122_880
WRITE_ROWS = 16 * ROW_GROUP


def append_all(store: Store, run_id: int, k: int, blocks: Iterable[pl.DataFrame]) -> None:
    """Append blocks of any size to a run, each with the whole lists of some users.

    A block has user_no, user_id, item_id, rank and model_score, sorted by user_no and rank. Ranks count from
    1 and a run's users from 0, both without gaps, and the numbering must not depend on the input's order.
    Ids have the stored type, or are integers.
    """
    of_run = f"{run_id:d} as run_id"
    top = Writer(store, "geofair_top", of_run)
    near = Writer(store, "geofair_deep", of_run)
    far = Writer(store, "geofair_deep", of_run)
    for block in blocks:
        is_top = block["rank"] <= k
        is_far = block["rank"] > k + NEAR_RANKS
        deep = block.drop("user_id")
        top.add(block.filter(is_top))
        near.add(deep.filter(~is_top & ~is_far))
        far.add(deep.filter(is_far))
    for band in (top, near, far):
        band.write()


class Writer:
    """Gathers rows until they fill whole row groups, and appends them in order and on every thread.

    `constants` is the SQL for the table's columns that the rows lack, such as "7 as run_id".
    """

    def __init__(self, store: Store, table: str, *constants: str) -> None:
        self._store = store
        self._insert = f"insert into {store.ns}.{table} by name select {', '.join(['*', *constants])}"
        self._pending: list[pl.DataFrame] = []
        self._pending_rows = 0

    def add(self, rows: pl.DataFrame) -> None:
        """Take more rows, and store some if enough have gathered."""
        if rows.height:
            self._pending.append(rows)
            self._pending_rows += rows.height
        if self._pending_rows >= WRITE_ROWS:
            self.write(keep=self._pending_rows % ROW_GROUP)

    def write(self, keep: int = 0) -> None:
        """Store all but the last `keep` rows."""
        if not self._pending_rows:
            return
        pending = pl.concat(self._pending, rechunk=False)
        self._pending = [pending.tail(keep)] if keep else []
        self._pending_rows = keep
        # Each chunk of a series of structs reaches DuckDB as one batch, which here is one row group.
        due = pending.head(pending.height - keep)
        row_groups = [rows.rechunk().to_struct() for rows in due.iter_slices(ROW_GROUP)]
        with self._store.registered(pl.concat(row_groups, rechunk=False)) as name:
            self._store.execute(f"{self._insert} from {name}")
