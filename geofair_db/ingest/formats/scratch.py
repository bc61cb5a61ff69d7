"""A DuckDB of our own for parsing sources, so that no setting or failure reaches the user's database."""

import glob
from functools import cache
from pathlib import Path

import duckdb

from geofair_db.store import memory
from geofair_db.store.sqltext import literal


def scratch_connection(spill_folder: Path | None = None) -> duckdb.DuckDBPyConnection:
    """Return a connection to an empty database. With a `spill_folder`, it spills past about a gigabyte.

    Do not close it: that would fail while Polars still reads ahead after a refusal. It ends with its last
    result.
    """
    con = _start(str(spill_folder)) if spill_folder else _shared().cursor()
    return con.execute("set enable_progress_bar = false; set streaming_buffer_size = '32MiB'")


def exact_path(file: Path) -> str:
    """Return SQL for this one file. DuckDB takes a path as a pattern, and would read a1.csv for a[1].csv."""
    return literal(glob.escape(str(file.resolve())))


@cache
def _shared() -> duckdb.DuckDBPyConnection:
    """Starting a database takes longer than reading a small file, so those that need no folder share one."""
    return _start("")


def _start(spill_folder: str) -> duckdb.DuckDBPyConnection:
    con = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            # One file must leave no trace for the next, not even by a fault in the parser.
            "enable_external_file_cache": False,
            "disable_database_invalidation": True,
            "temp_directory": spill_folder,
            "scheduler_process_partial": True,
            # Hands text to Polars without a copy.
            "arrow_output_version": "1.4",
            "produce_arrow_string_view": True,
        }
    )
    mebibytes = f"{memory.BASE_MEBIBYTES} + {memory.MEBIBYTES_PER_THREAD} * current_setting('threads')"
    return con.execute(f"set memory_limit = concat({mebibytes}, 'MiB')")
