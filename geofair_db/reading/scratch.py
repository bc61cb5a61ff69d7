"""A DuckDB of our own for parsing, so that no setting or failure reaches the user's connection."""

import glob
from pathlib import Path

import duckdb

from geofair_db.store.sqltext import literal


def scratch_connection() -> duckdb.DuckDBPyConnection:
    """Return an empty database that fetches no extension and hands text to Polars without a copy."""
    con = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
            "arrow_output_version": "1.4",
            "produce_arrow_string_view": True,
        }
    )
    con.execute("set enable_progress_bar = false")
    return con


def exact_path(file: Path) -> str:
    """Return SQL for this one file. DuckDB takes a path as a pattern, and would read a1.csv for a[1].csv."""
    return literal(glob.escape(str(file.resolve())))
