"""Hand over a load's rows in groups of whole users, in order.

DuckDB does all sorting. Numbering rows and looking for repeats stay in NumPy, since a window and a GROUP BY
for them take as long as the whole of a clean load.
"""

from collections.abc import Generator, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from geofair_db.reading.progress import progress_bar
from geofair_db.reading.rows import Rows

# So many rows are worked on within the processor's cache.
GROUP_ROWS = 2**17
# The keys by which each file in sql/loading sorts.
KEYS = {"rank": ["user_id", "rank"], "score": ["user_id", "score", "item_id"], "rows": ["user_id"]}


@dataclass(frozen=True)
class Group:
    """Some users' rows, with the number that each user has. `users` numbers each row's user from 0."""

    rows: pl.DataFrame
    lengths: np.ndarray
    users: np.ndarray

    def may_repeat(self) -> bool:
        """Say quickly whether a user may have an item twice. False is certain."""
        keys = self.rows["item_id"].hash().to_numpy() + self.users.astype(np.uint64)
        keys.sort()
        return bool((keys[1:] == keys[:-1]).any())


def by_user(rows: Rows, order: str, *, progress: bool = False) -> Generator[Group]:
    """Yield groups in ascending order of user_id, with each user's rows by "rank", "score" or "rows"."""
    with progress_bar("Sorting and storing", rows.rows, shown=progress) as advance:
        if not _in_order(rows.blocks(), KEYS[order]):
            rows.run(f"sort_by_{order}")
        waiting: list[pl.DataFrame] = []  # The last user so far, whom the next piece may continue.
        for piece in (piece for block in rows.blocks() for piece in block.iter_slices(GROUP_ROWS)):
            users = piece["user_id"]
            cut = int(users.search_sorted(users[-1], side="left"))
            if cut or (waiting and waiting[-1]["user_id"][-1] != users[0]):
                yield _group([*waiting, piece[:cut]])
                waiting = []
            waiting.append(piece[cut:])
            advance(piece.height)
        yield _group(waiting)


def _in_order(blocks: Iterable[pl.DataFrame], keys: list[str]) -> bool:
    """Say whether the rows need no sorting, as is usual. Polars' own test takes longer than the sort."""
    last = None
    for block in blocks:
        seam: list[pl.DataFrame] = [] if last is None else [pl.concat([last, block[0]])]
        for rows in (*seam, *(block.slice(at, GROUP_ROWS + 1) for at in range(0, len(block), GROUP_ROWS))):
            level = pl.repeat(True, rows.height - 1, eager=True)
            for key in keys:
                before, after = (rows[key][:-1], rows[key][1:])[:: -1 if key == "score" else 1]
                if (level & (before > after)).any():
                    return False
                if not (level := level & (before == after)).any():
                    break
        last = block[-1]
    return True


def _group(pieces: list[pl.DataFrame]) -> Group:
    rows = pl.concat(pieces, rechunk=True)
    lengths = rows["user_id"].rle().struct.field("len").to_numpy().astype(np.int32)
    return Group(rows, lengths, np.repeat(np.arange(len(lengths), dtype=np.int32), lengths))
