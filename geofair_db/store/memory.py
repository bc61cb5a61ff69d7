"""Keep DuckDB's memory within bounds while a verb works through more rows than fit."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from geofair_db.store.store import Store

BASE_MEBIBYTES = 1024
MEBIBYTES_PER_THREAD = 64


@contextmanager
def bounded(store: Store, mebibytes: int = BASE_MEBIBYTES) -> Iterator[None]:
    """Limit DuckDB's memory, past which it drops cached blocks and spills. Use it inside a verb.

    Left alone, DuckDB keeps all that it reads or writes, up to most of the machine's memory. A borrowed
    connection keeps its owner's settings, and a database in memory has no file to fall back on.
    """
    if store.borrowed or store.path is None:
        yield
        return
    before, threads = store.rows("select current_setting('memory_limit'), current_setting('threads')")[0]
    limit = mebibytes + MEBIBYTES_PER_THREAD * threads
    if store.value("select parse_formatted_bytes(?)", [before]) <= limit * 2**20:
        yield
        return
    store.execute(f"set memory_limit = '{limit}MiB'")
    try:
        yield
    finally:
        # A failed transaction takes no statement. The limit then lasts until the connection is closed.
        with suppress(duckdb.Error):
            store.execute("set memory_limit = ?", [before])


@contextmanager
def bounded_write(store: Store, *, create: bool = False) -> Iterator[None]:
    """Enter `store.writing` under the bound, which then holds for the commit too.

    A commit reads and rewrites the blocks from which many rows were deleted.
    """
    with store.session(write=True, create=create), bounded(store), store.writing(create=create):
        yield
