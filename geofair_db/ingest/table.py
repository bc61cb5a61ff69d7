"""Begin a load, and keep the checked rows of its source: in memory while they are few, and then on disk."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack, get_args

import duckdb
import polars as pl

from geofair_db.ingest.columns.locating import Locations
from geofair_db.ingest.columns.roles import Layout, Role
from geofair_db.ingest.formats.frames import BLOCK_ROWS
from geofair_db.ingest.formats.scratch import scratch_connection
from geofair_db.ingest.recipes import fitting_advice
from geofair_db.ingest.request import ReadOptions, Source, UnusedColumnCheck
from geofair_db.ingest.stream import SourceStream, read_errors
from geofair_db.store import ids, memory
from geofair_db.store.sqltext import statements
from geofair_db.store.store import Store

# Blocks stay in memory up to this size, which spares most loads a copy on disk.
MEMORY_BYTES = 400 * 2**20
# Polars points at each cell of text with this many bytes, which its estimate of a frame's size leaves out.
TEXT_POINTER_BYTES = 16


@dataclass(frozen=True)
class SourceTable:
    """The checked rows of a source, in their order. Each column has the name of its role.

    `role in table` says whether a role was found.
    """

    # Names the source, and is safe to store.
    label: str
    # Tells the user what was read.
    read: str
    # The source's own name for each role that was found.
    headers: dict[str, str]
    rows: int
    lazy: pl.LazyFrame
    # The id columns that the database stores as text.
    text_in_store: list[str]
    # For temporary files, which last as long as the table.
    folder: Path
    # The sentence of `read` that names the unused columns, if there are any.
    unused_note: str = ""
    # For advice in messages: where the roles and the unused columns are, and whether rows held whole lists.
    locations: Locations = field(default_factory=lambda: Locations({}, [], []))
    had_lists: bool = False

    def __contains__(self, role: str) -> bool:
        return role in self.lazy.collect_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.lazy.with_row_index("row_no").collect_batches().__arrow_c_stream__()

    def frame(self) -> pl.DataFrame:
        """Return all rows, with user_id and item_id in the type in which they are stored."""
        return self.lazy.cast(dict.fromkeys(self.text_in_store, pl.String)).collect()

    def values(self, *aggregates: pl.Expr) -> tuple[Any, ...]:
        """Return aggregates of all rows."""
        named = (aggregate.alias(str(number)) for number, aggregate in enumerate(aggregates))
        return self.lazy.select(named).collect(engine="streaming").row(0)

    def query(self, name: str, **parameters: Any) -> duckdb.DuckDBPyRelation:
        """Run a file in sql/loading, which knows these rows as `source` and their order as row_no."""
        spill_folder = self.folder / name if self.rows > BLOCK_ROWS else None
        con = scratch_connection(spill_folder).register("source", self)
        return con.sql(statements("loading")[name], params=parameters)


@contextmanager
def loading(store: Store, source: Source | None, *, bounded: bool = False) -> Iterator[Source | None]:
    """Enter `store.writing(create=True)`, and yield the source to read there.

    A load that may have more rows than fit in memory is `bounded`.
    """
    writing = memory.bounded_write(store, create=True) if bounded else store.writing(create=True)
    with detached(store, source) as readable, writing:
        yield readable


@contextmanager
def detached(store: Store, source: Source | None) -> Iterator[Source | None]:
    """Yield the source, or a copy of it if it is a DuckDB relation that writing could close.

    The database is reopened to write, which ends every relation made from `db.con`. Opening `db.con` to
    write in the first place would spare the copy, but lock every other reader out of the file.
    """
    if not isinstance(source, duckdb.DuckDBPyRelation) or not store.reopens_to_write:
        yield source
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "relation.arrow")
        with read_errors("the relation"):
            pl.scan_arrow_c_stream(source).sink_ipc(copy, compression="lz4")
        yield pl.scan_ipc(copy, glob=False)


@contextmanager
def open_source(
    store: Store,
    source: Source | None,
    roles: Sequence[Role],
    *,
    layout: Layout | None = None,
    widen: bool = True,
    checks: Sequence[UnusedColumnCheck] = (),
    **reading: Unpack[ReadOptions],
) -> Iterator[SourceTable]:
    """Read the columns of these roles, inside `store.writing()`. A source without rows is refused.

    `layout` gives the order of the columns in a file with no header. Without it, they come in the order of
    `roles`. With `widen`, the database's ids become text if a role named user_id or item_id needs that.
    Without `widen` nothing is written, and `store.reading()` will do.
    """
    stream = SourceStream(store, source, roles, layout, reading, checks)
    database_folder = store.path.parent if widen and store.path else None
    with (
        fitting_advice(source, reading),
        tempfile.TemporaryDirectory(prefix=".geofair-", dir=database_folder) as folder,
    ):
        with closing(stream.blocks()) as blocks:
            rows = _keep(blocks, Path(folder))
        id_columns = [name for name in get_args(ids.IdColumn) if name in stream.headers]
        for name in id_columns:
            if widen and rows.collect_schema()[name] == pl.String:
                ids.widen(store, name)
        yield SourceTable(
            label=stream.label,
            read=str(stream),
            headers=stream.headers,
            rows=stream.rows,
            lazy=rows,
            text_in_store=[name for name in id_columns if ids.is_text(store, name)],
            folder=Path(folder),
            unused_note=stream.unused_note,
            locations=stream.locations,
            had_lists=stream.had_lists,
        )


def _keep(blocks: Iterable[pl.DataFrame], folder: Path) -> pl.LazyFrame:
    """Return the blocks as one frame. Those that come after the first `MEMORY_BYTES` go to the folder."""
    kept = []
    size = 0.0
    for number, block in enumerate(blocks):
        text_cells = block.height * block.dtypes.count(pl.String())
        size += block.estimated_size() + TEXT_POINTER_BYTES * text_cells
        if size <= MEMORY_BYTES:
            kept.append(block.lazy())
        else:
            file = folder / str(number)
            block.write_ipc(file, compression="lz4")
            kept.append(pl.scan_ipc(file, glob=False))
    return pl.concat(kept, how="diagonal_relaxed")  # Ids are text if they are in any block.
