"""Open a DuckDB file, or say why it cannot be opened."""

import re
import time
from pathlib import Path

import duckdb

from geofair_db.errors import StoreError
from geofair_db.text import printable, quoted

# The oldest DuckDB that can open the files we create.
STORAGE_VERSION = "v1.4.0"
LOCK_WAIT_SECONDS = 3.0


def create_file(path: Path) -> duckdb.DuckDBPyConnection:
    """Create a database file in the format that older DuckDB releases read."""
    return duckdb.connect(path, config={"storage_compatibility_version": STORAGE_VERSION})


def open_file(path: Path, *, read_only: bool) -> duckdb.DuckDBPyConnection:
    """Open an existing file, waiting briefly for another process to let go of it."""
    if not path.is_file():
        raise StoreError(f"There is no database file at {quoted(path)}. Check the path, or load data first.")
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            # Without the prefix DuckDB opens a CSV or Parquet file as a view in memory, and writes go nowhere.
            return duckdb.connect(f"duckdb:{path}", read_only=read_only)
        except duckdb.ConnectionException as error:
            if (
                read_only
            ):  # This process has the file open for writing, and must share that connection's mode.
                return open_file(path, read_only=False)
            raise StoreError(
                f"This program already has {quoted(path)} open with other settings. "
                "Close that connection, or pass it to geofair_db.connect."
            ) from error
        except duckdb.Error as error:
            if "not a valid DuckDB database" in str(error):
                raise StoreError(f"{quoted(path)} is not a DuckDB database. It was not touched.") from error
            if not re.search("Could not set lock|already open in", str(error)):
                raise StoreError(f"Cannot open {quoted(path)}: {printable(error)}") from error
            if time.monotonic() > deadline:
                holder = re.search(r"(?:held|open) in\s+(.*?\(PID \d+\))", str(error), re.DOTALL)
                raise StoreError(
                    f"{quoted(path)} is locked by {printable(holder[1]) if holder else 'another process'}. "
                    "Close it there and try again. Give dashboards a copy made by `geofair publish`."
                ) from error
            time.sleep(0.1)
