"""Hand over a load's rows in blocks of whole users, in order.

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

# A block of so many rows is worked on within the processor's cache.
USER_BLOCK_ROWS = 2**17
# The threads prepare no more blocks than this ahead of the writer, which bounds the memory.
BLOCKS_AHEAD = 16
# So many rows are sorted in memory at once.
PARTITION_ROWS = 2**23
# Rows that are in order need no copy, so this many times more of them fit in memory.
ROOM_WITHOUT_SORTING = 6
# The boundaries of the partitions come from a sample, with so many ids for each partition.
SAMPLES_PER_PARTITION = 1000


class UserBlock:
    """The rows of some users, with each user's list in order. For the user ids [7, 7, 7, 9, 9]:

    starts     [0, 3]                      The first row of each user.
    lengths    [3, 2]                      The number of rows of each user.
    users      [0, 0, 0, 1, 1]             Each row's user, numbered from 0.
    same_user  [True, True, False, True]   Whether the next row is of the same user.

    Unless `may_repeat`, it is certain that no user has an item twice.
    """

    def __init__(self, rows: pl.DataFrame, order: str) -> None:
        self.rows = rows.rechunk()
        user_ids = self.rows["user_id"]
        self.same_user = (user_ids[1:] == user_ids[:-1]).to_numpy()
        self.starts = np.append(0, np.flatnonzero(~self.same_user) + 1).astype(np.int32)
        self.lengths = np.diff(self.starts, append=rows.height)
        self.users = np.repeat(np.arange(len(self.starts), dtype=np.int32), self.lengths)
        # Most sources are in order already, and looking is much quicker than sorting.
        if order == "rank" and self.any_step("rank", np.less):
            self._sort_lists(pl.col("rank"))
        elif order == "score" and (self.any_step("score", np.greater) or self._ties_out_of_order()):
            # Item ids settle ties, so that the order of the rows changes nothing.
            self._sort_lists(-pl.col("score"), pl.col("item_id"))
        self.may_repeat = self._has_equal_hashes()

    def any_step(self, column: str, compare: np.ufunc) -> bool:
        """Say whether `compare(value, the value above it)` holds anywhere within a list."""
        return self.count_steps(column, compare) > 0

    def count_steps(self, column: str, compare: np.ufunc) -> int:
        """Count the places within the lists where `compare(value, the value above it)` holds."""
        values = self.rows[column].to_numpy()
        return int(np.count_nonzero(self.same_user & compare(values[1:], values[:-1])))

    def _ties_out_of_order(self) -> bool:
        scores = self.rows["score"].to_numpy()
        tied = self.same_user & (scores[1:] == scores[:-1])
        if not tied.any():
            return False
        items = self.rows["item_id"]
        return bool((tied & (items[1:] < items[:-1]).to_numpy()).any())

    def _sort_lists(self, *keys: pl.Expr) -> None:
        users = pl.Series("list", self.users).set_sorted()
        lists = self.rows.with_row_index().group_by(users, maintain_order=True)
        new_order = lists.agg(pl.col("index").sort_by(keys))["index"].explode(empty_as_null=False)
        self.rows = self.rows[new_order]

    def _has_equal_hashes(self) -> bool:
        """Look for a repeated user and item by sorting one number a row, which is quicker than grouping."""
        hashes = self.rows["item_id"].hash().to_numpy() + self.users.astype(np.uint64)
        hashes.sort()
        return bool((hashes[1:] == hashes[:-1]).any())


def by_user(table: SourceTable, order: str) -> Generator[UserBlock]:
    """Yield blocks in ascending order of user_id, with each user's rows by "rank", "score" or "rows"."""
    with (
        task("sorting and storing", table.rows) as advance,
        ThreadPoolExecutor(pl.thread_pool_size()) as threads,
    ):
        for partition in _sorted_partitions(table):
            for rows in _slices(partition.collect(), BLOCKS_AHEAD * USER_BLOCK_ROWS):
                yield from threads.map(partial(UserBlock, order=order), _slices(rows, USER_BLOCK_ROWS))
                advance(rows.height)


def _slices(rows: pl.DataFrame, size: int) -> list[pl.DataFrame]:
    """Return slices of about this size, without dividing a user."""
    starts = rows["user_id"].search_sorted(rows["user_id"].gather_every(size), side="left")
    return [rows[start:end] for start, end in pairwise([*starts, rows.height]) if start < end]


def _sorted_partitions(table: SourceTable) -> Iterator[pl.LazyFrame]:
    """Yield the rows in order of user_id, and otherwise as they came, in pieces that fit in memory."""
    if table.rows <= ROOM_WITHOUT_SORTING * PARTITION_ROWS and _users_ascend(table):
        yield table.lazy
    elif table.rows <= PARTITION_ROWS:
        yield table.lazy.sort("user_id", maintain_order=True)
    else:
        with tempfile.TemporaryDirectory(dir=table.folder) as folder:
            for file in _write_partitions(table, folder):
                yield pl.scan_ipc(file, glob=False).sort("user_id", maintain_order=True)


def _users_ascend(table: SourceTable) -> bool:
    user = pl.col("user_id")
    (any_falls,) = table.values((user < user.shift()).any())
    return not any_falls


def _write_partitions(table: SourceTable, folder: str) -> list[Path]:
    """Write a file for each range of user ids, and return the files from the lowest range up."""
    boundaries = _partition_boundaries(table)
    number = pl.col("user_id").map_batches(boundaries.search_sorted, pl.get_index_type(), is_elementwise=True)
    target = pl.PartitionBy(
        folder, key=number.alias("partition"), include_key=False, approximate_bytes_per_file=None
    )
    table.lazy.sink_ipc(target, compression="lz4")
    files = Path(folder).glob("*/*")
    return sorted(files, key=lambda file: int(file.parent.name.removeprefix("partition=")))


def _partition_boundaries(table: SourceTable) -> pl.Series:
    """Return user ids that lie about `PARTITION_ROWS` rows apart."""
    per_partition = min(PARTITION_ROWS, SAMPLES_PER_PARTITION)
    sample = []
    for batch in table.lazy.select("user_id").collect_batches():
        sample += batch["user_id"].sample(fraction=per_partition / PARTITION_ROWS, seed=0).to_list()
    return pl.Series(sorted(sample)[::per_partition], dtype=table.lazy.collect_schema()["user_id"])
