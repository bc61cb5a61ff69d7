"""Keep the checked rows of a source for the loader."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Unpack, get_args

import duckdb
import polars as pl

from geofair_db.reading.options import ReadOptions, Source
from geofair_db.reading.roles import Layout, Role
from geofair_db.reading.rows import Rows
from geofair_db.reading.stream import Stream
from geofair_db.store import ids
from geofair_db.store.store import Store


class Table(Rows):
    """The checked rows of a source, in their order. Each column has the name of its role.

    `label` names the source and is safe to store. `headers` has the source's own name for each role that was
    found, and `role in table` says whether one was. Rows that are empty in every wanted column are left out.
    An optional role that must be complete counts as not found if its column is wholly empty.
    """

    def __init__(self, store: Store, stream: Stream, stack: ExitStack) -> None:
        super().__init__(store.path.parent if store.path else None)
        self.label, self.headers = stream.label, stream.headers
        self._stream = stream
        self._store = store
        self._stack = stack

    def __str__(self) -> str:
        return str(self._stream)

    def frame(self) -> pl.DataFrame:
        """Return all rows, with user_id and item_id in the type in which they are stored."""
        return pl.concat(self._as_stored())

    def sql(self) -> str:
        """Return the name of a temporary table of `frame()`, with row_no counting its rows from 1.

        It is in the store's connection, where it spills to disk, and lasts as long as the source is open.
        """
        name, before = f"geofair_{uuid.uuid4().hex}", 0
        for block in self._as_stored():
            numbered = block.select(pl.int_range(pl.len()).alias("row_no") + before + 1, pl.all())
            with self._store.registered(numbered) as rows:
                into = f"insert into {name}" if before else f"create temporary table {name} as"
                self._store.execute(f"{into} from {rows}")
            before += block.height
        self._stack.callback(self._drop, name)
        return name

    def _drop(self, name: str) -> None:
        with suppress(duckdb.Error):  # The rollback of a failed transaction removes the table.
            self._store.execute(f"drop table {name}")

    def _as_stored(self) -> Iterator[pl.DataFrame]:
        text = [name for name in get_args(ids.IdColumn) if name in self and ids.is_text(self._store, name)]
        return (block.cast(dict.fromkeys(text, pl.String)) for block in self.blocks())


@contextmanager
def open_source(
    store: Store,
    source: Source | None,
    roles: Sequence[Role],
    *,
    layout: Layout | None = None,
    **reading: Unpack[ReadOptions],
) -> Iterator[Table]:
    """Read the columns of these roles, inside `store.writing()`. A source without rows is refused.

    The store's ids are widened to text if a role named user_id or item_id needs it. `layout` gives the order
    of the columns in a file with no header; without it, they come in the order of `roles`.
    """
    stream = Stream(store, source, roles, layout, reading)
    with ExitStack() as stack:
        table = stack.enter_context(closing(Table(store, stream, stack)))
        for block in stack.enter_context(closing(stream.blocks())):
            table.add(block)
        for name in get_args(ids.IdColumn):
            if table.schema.get(name) == pl.String:
                ids.widen(store, name)
        yield table
