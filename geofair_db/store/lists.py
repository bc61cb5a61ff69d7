"""Store ranked candidates in the layout that the re-ranker reads."""

from collections.abc import Iterable

import polars as pl

from geofair_db.store.store import Store

# Most re-ranking needs only the ranks just below k, so those are stored apart from the deep ones.
NEAR_RANKS = 54
# DuckDB compresses a row group at a time, and gives each batch of a stream to one thread.
ROW_GROUP = 122_880
WRITE_ROWS = 16 * ROW_GROUP


def append(store: Store, run_id: int, k: int, ranked: pl.DataFrame) -> None:
    """Append the whole lists of some users to a run.

    `ranked` has user_no, user_id, item_id, rank and model_score, sorted by user_no and rank. Ranks count from
    1 and a run's users from 0, both without gaps, and the numbering must not depend on the input's order.
    Ids have the stored type, or are integers. Blocks of a million rows or more read back fastest.
    """
    append_all(store, run_id, k, [ranked])


def append_all(store: Store, run_id: int, k: int, blocks: Iterable[pl.DataFrame]) -> None:
    """Append blocks of any size, each as for `append`, and store them as if they had been large."""
    tables = ("geofair_top", "geofair_deep", "geofair_deep")
    top, near, far = (Writer(store, table, f"{run_id:d} as run_id") for table in tables)
    for ranked in blocks:
        shown, distant = ranked["rank"] <= k, ranked["rank"] > k + NEAR_RANKS
        deep = ranked.drop("user_id")
        top.add(ranked.filter(shown))
        near.add(deep.filter(~(shown | distant)))
        far.add(deep.filter(distant))
    for band in (top, near, far):
        band.write()


class Writer:
    """Gathers rows until they fill whole row groups, and appends them in order and on every thread.

    `others` is the SQL for the table's columns that the rows lack.
    """

    def __init__(self, store: Store, table: str, *others: str) -> None:
        self._store = store
        self._insert = f"insert into {store.ns}.{table} by name select {', '.join(['*', *others])}"
        self._held: list[pl.DataFrame] = []
        self._rows = 0

    def add(self, rows: pl.DataFrame) -> None:
        """Take more rows, and store some if enough have gathered."""
        self._held += [rows] if rows.height else []
        self._rows += rows.height
        if self._rows >= WRITE_ROWS:
            self.write(keep=self._rows % ROW_GROUP)

    def write(self, keep: int = 0) -> None:
        """Store all but the last `keep` rows."""
        if not self._rows:
            return
        held = pl.concat(self._held, rechunk=False)
        self._held, self._rows = [held.tail(keep)] if keep else [], keep
        batches = [
            rows.rechunk().to_struct() for rows in held.head(held.height - keep).iter_slices(ROW_GROUP)
        ]
        with self._store.registered(pl.concat(batches, rechunk=False)) as name:
            self._store.execute(f"{self._insert} from {name}")
