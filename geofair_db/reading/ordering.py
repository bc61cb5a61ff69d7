"""Hand over a load's rows in groups of whole users, in order.

DuckDB sorts rows whose users are mixed. Where only the lists are out of order, Polars sorts group by group,
which spares a large load the disk. Numbering rows and looking for repeats stay in NumPy, since a window and a
GROUP BY for them take as long as the whole of a clean load.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
import polars as pl

from geofair_db.reading.progress import progress_bar
from geofair_db.reading.rows import Rows
from geofair_db.reading.survey import KEYS

# So many rows are worked on within the processor's cache.
GROUP_ROWS = 2**17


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
        together = "rows" in rows.survey.orders
        if not together:
            rows.run(f"sort_by_{order}")
        keys = KEYS[order] if together and order not in rows.survey.orders else []
        waiting: list[pl.DataFrame] = []  # The last user so far, whom the next piece may continue.
        for piece in (piece for block in rows.blocks() for piece in block.iter_slices(GROUP_ROWS)):
            users = piece["user_id"]
            cut = int(users.search_sorted(users[-1], side="left"))
            if cut or (waiting and waiting[-1]["user_id"][-1] != users[0]):
                yield _group([*waiting, piece[:cut]], keys)
                waiting = []
            waiting.append(piece[cut:])
            advance(piece.height)
        yield _group(waiting, keys)


def _group(pieces: list[pl.DataFrame], keys: list[str]) -> Group:
    rows = pl.concat(pieces, rechunk=True)
    rows = rows.sort(keys, descending=[key == "score" for key in keys]) if keys else rows
    users = rows["user_id"]
    ends = np.append((users[1:] != users[:-1]).arg_true().to_numpy() + 1, len(users))
    lengths = np.diff(ends, prepend=0).astype(np.int32)
    return Group(rows, lengths, np.repeat(np.arange(len(lengths), dtype=np.int32), lengths))
