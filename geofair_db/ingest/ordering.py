"""Hand over a load's rows in groups of whole users, in order.

Polars brings each user's rows together where they are mixed, and sorts the lists that are out of order.
Numbering rows and looking for repeats stay in NumPy: in SQL, the window and the GROUP BY take about twice as
long as the whole of a clean load.
"""

import tempfile
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from geofair_db.ingest.table import SourceTable
from geofair_db.progress import task

# So many rows are worked on within the processor's cache.
GROUP_ROWS = 2**17
# So many are sorted at once.
SHELF_ROWS = 2**23


class UserBlock:
    """Some users' rows, with the number that each user has. `users` numbers each row's user from 0.

    Unless `may_repeat`, it is certain that no user has an item twice.
    """

    def __init__(self, rows: pl.DataFrame, order: str) -> None:
        self.rows = rows = rows.rechunk()
        self.same_user = (rows["user_id"][1:] == rows["user_id"][:-1]).to_numpy()
        self.starts = np.append(0, np.flatnonzero(~self.same_user) + 1).astype(np.int32)
        self.lengths = np.diff(self.starts, append=rows.height)
        self.users = np.repeat(np.arange(len(self.starts), dtype=np.int32), self.lengths)
        if order == "rank" and self.any_step("rank", np.less):
            self._sort(pl.col("rank"))
        # Item ids settle ties, so that the order of the rows changes nothing.
        elif order == "score" and (self.any_step("score", np.greater) or self._ties_out_of_order()):
            self._sort(-pl.col("score"), pl.col("item_id"))
        keys = self.rows["item_id"].hash().to_numpy() + self.users.astype(np.uint64)
        keys.sort()
        self.may_repeat = bool((keys[1:] == keys[:-1]).any())

    def any_step(self, column: str, compare: np.ufunc) -> bool:
        """Say whether any value compares so with the one above it in its list."""
        values = self.rows[column].to_numpy()
        return bool((self.same_user & compare(values[1:], values[:-1])).any())

    def _ties_out_of_order(self) -> bool:
        scores, items = self.rows["score"].to_numpy(), self.rows["item_id"]
        tied = self.same_user & (scores[1:] == scores[:-1])
        return bool(tied.any() and (tied & (items[1:] < items[:-1]).to_numpy()).any())

    def _sort(self, *keys: pl.Expr) -> None:
        lists = self.rows.with_row_index().group_by(
            pl.Series("list", self.users).set_sorted(), maintain_order=True
        )
        self.rows = self.rows[lists.agg(pl.col("index").sort_by(keys))["index"].explode()]


def by_user(table: SourceTable, order: str) -> Generator[UserBlock]:
    """Yield groups in ascending order of user_id, with each user's rows by "rank", "score" or "rows"."""
    with (
        task("sorting and storing", table.rows) as advance,
        ThreadPoolExecutor(pl.thread_pool_size()) as threads,
    ):
        for shelf in _by_user_id(table):
            for rows in _cut(shelf.collect(), 16 * GROUP_ROWS):  # The threads work no further ahead.
                yield from threads.map(partial(UserBlock, order=order), _cut(rows, GROUP_ROWS))
                advance(rows.height)


def _cut(rows: pl.DataFrame, size: int) -> list[pl.DataFrame]:
    """Return slices of about this size, without dividing a user."""
    starts = rows["user_id"].search_sorted(rows["user_id"].gather_every(size), side="left")
    return [rows[start:end] for start, end in pairwise([*starts, rows.height]) if start < end]


def _by_user_id(table: SourceTable) -> Iterator[pl.LazyFrame]:
    """Yield the rows in order of user_id, and otherwise as they came.

    Many rows are first shelved by ranges of users, since they may not fit in memory. More fit if in order.
    """
    user = pl.col("user_id")
    if table.rows <= 6 * SHELF_ROWS and not table.values((user < user.shift()).any())[0]:
        yield table.lazy
    elif table.rows <= SHELF_ROWS:
        yield table.lazy.sort(user, maintain_order=True)
    else:
        per_shelf = min(SHELF_ROWS, 1000)
        pieces = (piece.to_series() for piece in table.lazy.select(user).collect_batches())
        sample = [each for users in pieces for each in users.sample(fraction=per_shelf / SHELF_ROWS, seed=0)]
        cuts = pl.Series(sorted(sample)[::per_shelf], dtype=table.lazy.collect_schema()["user_id"])
        shelf = user.map_batches(cuts.search_sorted, pl.get_index_type(), is_elementwise=True).alias("shelf")
        with tempfile.TemporaryDirectory(dir=table.folder) as folder:
            shelves = pl.PartitionBy(folder, key=shelf, include_key=False, approximate_bytes_per_file=None)
            table.lazy.sink_ipc(shelves, compression="lz4")
            for file in sorted(
                Path(folder).glob("*/*"), key=lambda file: int(file.parent.name.split("=")[1])
            ):
                yield pl.scan_ipc(file, glob=False).sort(user, maintain_order=True)
