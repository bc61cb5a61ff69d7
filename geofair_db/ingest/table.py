"""Begin a load, and keep the checked rows of its source: in memory while they are few, and then on disk."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack, get_args

import duckdb
import polars as pl

from geofair_db.ingest.columns.roles import Layout, Role
from geofair_db.ingest.formats.frames import BLOCK_ROWS, scratch
from geofair_db.ingest.request import ReadOptions, Source
from geofair_db.ingest.stream import SourceStream, read_errors
from geofair_db.store import ids
from geofair_db.store.sqltext import statements
from geofair_db.store.store import Store

MEMORY_BYTES = 400 * 2**20


@dataclass(frozen=True)
class SourceTable:
    """The checked rows of a source, in their order. Each column has the name of its role.

    `label` names the source and is safe to store, and `read` says what was read. `headers` has the source's
    own name for each role that was found, and `role in table` says whether one was.
    """

    label: str
    read: str
    headers: dict[str, str]
    rows: int
    lazy: pl.LazyFrame
    text_in_store: list[str]
    folder: Path

    def __contains__(self, role: str) -> bool:
        return role in self.lazy.collect_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.lazy.with_row_index("row_no").collect_batches().__arrow_c_stream__()

    def frame(self) -> pl.DataFrame:
        """Return all rows, with user_id and item_id in the type in which they are stored."""
        return self.lazy.cast(dict.fromkeys(self.text_in_store, pl.String)).collect()

    def values(self, *aggregates: pl.Expr) -> tuple[Any, ...]:
        """Return aggregates of all rows."""
        named = (each.alias(str(number)) for number, each in enumerate(aggregates))
        return self.lazy.select(named).collect(engine="streaming").row(0)

    def query(self, name: str, **parameters: Any) -> duckdb.DuckDBPyRelation:
        """Run a file in sql/loading, which knows these rows as `source` and their order as row_no."""
        con = scratch(self.folder / name if self.rows > BLOCK_ROWS else None).register("source", self)
        return con.sql(statements("loading")[name], params=parameters)


@contextmanager
def loading(store: Store, source: Source | None) -> Iterator[Source | None]:
    """Enter `store.writing(create=True)`, and yield the source to read there."""
    with detached(store, source) as readable, store.writing(create=True):
        yield readable


@contextmanager
def detached(store: Store, source: Source | None) -> Iterator[Source | None]:
    """Yield a source that outlives the reopening of the file, which ends every relation made from `db.con`.

    Opening `db.con` to write would spare the copy, but lock every other reader out of the file.
    """
    if not isinstance(source, duckdb.DuckDBPyRelation) or not store.reopens_to_write:
        yield source
        return
    with tempfile.TemporaryDirectory() as folder:
        with read_errors("the relation"):
            pl.scan_arrow_c_stream(source).sink_ipc(copy := Path(folder, "relation.arrow"), compression="lz4")
        yield pl.scan_ipc(copy, glob=False)


@contextmanager
def open_source(
    store: Store,
    source: Source | None,
    roles: Sequence[Role],
    *,
    layout: Layout | None = None,
    widen: bool = True,
    **reading: Unpack[ReadOptions],
) -> Iterator[SourceTable]:
    """Read the columns of these roles, inside `store.writing()`. A source without rows is refused.

    The store's ids are widened to text if a role named user_id or item_id needs it. `layout` gives the order
    of the columns in a file with no header; without it, they come in the order of `roles`.
    Without `widen` nothing is written, and `store.reading()` will do.
    """
    stream, kept, size = SourceStream(store, source, roles, layout, reading), list[pl.LazyFrame](), 0.0
    beside = store.path.parent if widen and store.path else None
    with tempfile.TemporaryDirectory(prefix=".geofair-", dir=beside) as folder:
        with closing(stream.blocks()) as blocks:
            for block in blocks:
                # Polars does not count the 16 bytes with which it points at each cell of text.
                size += block.estimated_size() + 16 * block.height * block.dtypes.count(pl.String())
                if size > MEMORY_BYTES:
                    block.write_ipc(file := Path(folder, str(len(kept))), compression="lz4")
                kept.append(pl.scan_ipc(file, glob=False) if size > MEMORY_BYTES else block.lazy())
        rows = pl.concat(kept, how="diagonal_relaxed")  # Ids are text if they are in any block.
        types = {
            name: rows.collect_schema()[name] for name in get_args(ids.IdColumn) if name in stream.headers
        }
        for name in (name for name in types if widen and types[name] == pl.String):
            ids.widen(store, name)
        text = [name for name in types if ids.is_text(store, name)]
        yield SourceTable(stream.label, str(stream), stream.headers, stream.rows, rows, text, Path(folder))
