"""Regroup rows of any number and order into groups of whole users, in the order of their ids."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from geofair_db.reading.cells import plain_integers
from geofair_db.reading.spool import Spool
from geofair_db.reading.table import Table

# Rows that are sorted by user at once, and rows that are then worked on within the processor's cache.
SHELF_ROWS = 2**21
GROUP_ROWS = 2**17

Blocks = Callable[[], Iterable[pl.DataFrame]]


@dataclass(frozen=True)
class Group:
    """Some users' rows, each user's in the source's order. `users` numbers each row's user from 0."""

    rows: pl.DataFrame
    users: np.ndarray

    def may_repeat(self) -> bool:
        """Say quickly whether a user may have an item twice. False is certain."""
        keys = self.rows["item_id"].hash().to_numpy() + self.users.astype(np.uint64)
        keys.sort()
        return bool((keys[1:] == keys[:-1]).any())


def by_user(blocks: Blocks, folder: Path | None) -> Generator[Group]:
    """Yield groups in ascending order of user_id. `blocks` is called twice; `folder` takes any spill."""
    in_order, sample, rows = _survey(blocks())
    if in_order:
        yield from _groups(blocks())
    elif rows <= SHELF_ROWS:
        yield from _groups([_sorted(pl.concat(blocks()))])
    else:
        step = max(1, len(sample) * SHELF_ROWS // rows)
        bounds = sample.sort().gather_every(step, offset=step).unique(maintain_order=True)
        with closing(Spool(folder)) as spool:
            shelves = _shelve(blocks(), lambda block: bounds.search_sorted(block["user_id"]), spool)
            wholes = (pl.concat(spool[index] for index in shelves[key]) for key in sorted(shelves))
            yield from _groups(map(_sorted, wholes))


def by_value(table: Table, column: str, spool: Spool) -> dict[str, Blocks]:
    """Divide a table by the text in a column. A share whose ids are all plain integers gets them as such."""

    def share(indices: list[int], integers: list[str]) -> Iterator[pl.DataFrame]:
        return (spool[index].cast(dict.fromkeys(integers, pl.Int64)) for index in indices)

    shares: dict[str, Blocks] = {}
    for value, indices in sorted(_shelve(table.blocks(), lambda block: block[column], spool).items()):
        plain = [
            name
            for name in table.text_ids
            if all(plain_integers(spool[i][name]) is not None for i in indices)
        ]
        shares[value] = partial(share, indices, plain)
    return shares


def order_within(segments: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Return `order`, a permutation of the rows, stably sorted by their segments, which are below 2**31.

    Sorting packed integers is several times faster than a stable argsort.

    >>> order_within(np.array([0, 0, 1, 1]), np.array([3, 1, 2, 0])).tolist()
    [1, 0, 3, 2]
    """
    packed = segments[order].astype(np.int64, copy=False) << 32
    packed |= np.arange(len(order))
    packed.sort()
    packed &= 2**32 - 1
    return order[packed]


def _survey(blocks: Iterable[pl.DataFrame]) -> tuple[bool, pl.Series, int]:
    """Return whether the users are in order already, a sample of their rows, and the number of rows."""
    in_order, last, samples, rows = True, None, [], 0
    for block in blocks:
        users = block["user_id"]
        in_order = in_order and users.is_sorted() and (last is None or last <= users[0])
        last, rows = users[-1], rows + len(users)
        # Through Python, so that sampled text does not keep the whole block's buffer alive.
        samples += users.gather_every(max(1, SHELF_ROWS // 2000)).to_list()
    return in_order, pl.Series(samples), rows


def _shelve(blocks: Iterable[pl.DataFrame], key: Callable[[pl.DataFrame], pl.Series], spool: Spool) -> dict:
    shelves = defaultdict(list)
    for block in blocks:
        pieces = block.with_columns(shelf=key(block)).partition_by("shelf", as_dict=True, include_key=False)
        for (shelf,), piece in pieces.items():
            shelves[shelf].append(len(spool))
            spool.add(piece)
    return shelves


def _sorted(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.rechunk()
    users = rows["user_id"]
    if users.dtype == pl.String:
        codes = users.cast(pl.Enum(users.unique().sort())).to_physical().to_numpy()
    else:
        codes = users.to_numpy()
        narrow = int(codes.max()) - int(codes.min()) < 2**31
        codes = codes - codes.min() if narrow else np.unique(codes, return_inverse=True)[1]
    return rows[order_within(codes, np.arange(len(codes)))]


def _groups(blocks: Iterable[pl.DataFrame]) -> Iterator[Group]:
    """Cut sorted blocks between users. A piece's last user waits, since the next piece may continue them."""
    waiting: list[pl.DataFrame] = []
    for block in blocks:
        for piece in block.iter_slices(GROUP_ROWS):
            users = piece["user_id"]
            if cut := int(users.search_sorted(users[-1], side="left")):
                yield _group([*waiting, piece[:cut]])
                waiting = []
            elif waiting and waiting[-1]["user_id"][-1] != users[0]:
                yield _group(waiting)
                waiting = []
            waiting.append(piece[cut:])
    yield _group(waiting)


def _group(pieces: list[pl.DataFrame]) -> Group:
    rows = pl.concat(pieces, rechunk=True)
    lengths = rows["user_id"].rle().struct.field("len").to_numpy()
    return Group(rows, np.repeat(np.arange(len(lengths), dtype=np.int32), lengths))
