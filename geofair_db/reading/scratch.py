"""A DuckDB of our own for parsing and sorting, so that no setting or failure reaches the user's."""

import glob
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from geofair_db.store import memory
from geofair_db.store.sqltext import literal


def scratch_connection(folder: Path | None = None) -> duckdb.DuckDBPyConnection:
    """Return an empty database that fetches no extension, and spills into `folder` past about a gigabyte."""
    con = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": str(Path(folder or tempfile.gettempdir(), f".geofair-{uuid.uuid4().hex}")),
            "scheduler_process_partial": True,
            # Hands text to Polars without a copy.
            "arrow_output_version": "1.4",
            "produce_arrow_string_view": True,
        }
    )
    ((threads,),) = con.execute("select current_setting('threads')").fetchall()
    limit = memory.BASE_MEBIBYTES + memory.MEBIBYTES_PER_THREAD * threads
    con.execute(f"set enable_progress_bar = false; set memory_limit = '{limit}MiB'")
    return con


@contextmanager
def parser() -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a scratch connection whose result Polars will stream."""
    con = scratch_connection()
    try:
        yield con
    finally:
        # After a refusal Polars may still be reading ahead. The connection then ends with its stream.
        with suppress(duckdb.ResourceInUseException):
            con.close()


def exact_path(file: Path) -> str:
    """Return SQL for this one file. DuckDB takes a path as a pattern, and would read a1.csv for a[1].csv."""
    return literal(glob.escape(str(file.resolve())))
