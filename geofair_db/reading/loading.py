"""Begin a load without losing a source that rests on the store's own connection."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
import polars as pl

from geofair_db.reading.options import Source
from geofair_db.reading.table import read_errors
from geofair_db.store.store import Store


@contextmanager
def loading(store: Store, source: Source | None) -> Iterator[Source | None]:
    """Enter `store.writing(create=True)`, and yield the source to read there.

    Reopening the file to write ends every relation made from `db.con`, so its rows are set aside first.
    Opening `db.con` to write would spare the copy, but lock every other reader out of the file.
    """
    with ExitStack() as stack:
        if isinstance(source, duckdb.DuckDBPyRelation) and store.reopens_to_write:
            with read_errors("the relation"):
                copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "relation.arrow"
                pl.scan_arrow_c_stream(source).sink_ipc(copy, compression="lz4")
            source = pl.scan_ipc(copy, glob=False)
        with store.writing(create=True):
            yield source
