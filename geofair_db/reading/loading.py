"""Begin a load without losing a source that rests on the store's own connection."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

from geofair_db.reading.options import Source
from geofair_db.reading.stream import read_errors
from geofair_db.store.store import Store


@contextmanager
def loading(store: Store, source: Source | None) -> Iterator[Source | None]:
    """Enter `store.writing(create=True)`, and yield the source to read there."""
    with set_aside(store, source) as readable, store.writing(create=True):
        yield readable


@contextmanager
def set_aside(store: Store, source: Source | None) -> Iterator[Source | None]:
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
