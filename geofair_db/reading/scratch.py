"""A DuckDB of our own for parsing and checking, so that no setting or failure reaches the user's."""

import glob
from pathlib import Path

import duckdb

from geofair_db.store import memory
from geofair_db.store.sqltext import literal


def connect(folder: Path | None = None) -> duckdb.DuckDBPyConnection:
    """Return an empty database that fetches no extension, and spills into `folder` past about a gigabyte.

    It ends with its last result. Closing it would fail while Polars still reads ahead after a refusal.
    """
    con = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": str(folder or ""),
            "scheduler_process_partial": True,
            # Hands text to Polars without a copy.
            "arrow_output_version": "1.4",
            "produce_arrow_string_view": True,
        }
    )
    ((threads,),) = con.execute("select current_setting('threads')").fetchall()
    limit = memory.BASE_MEBIBYTES + memory.MEBIBYTES_PER_THREAD * threads
    return con.execute(f"set enable_progress_bar = false; set memory_limit = '{limit}MiB'")


def exact_path(file: Path) -> str:
    """Return SQL for this one file. DuckDB takes a path as a pattern, and would read a1.csv for a[1].csv."""
    return literal(glob.escape(str(file.resolve())))
