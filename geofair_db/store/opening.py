"""Open a DuckDB file, or say why it cannot be opened."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

import duckdb

from geofair_db.errors import StoreError
from geofair_db.files import WRITE_BITS
from geofair_db.store.duckdb_version import IS_DUCKDB_1
from geofair_db.text import printable, quoted

# The oldest DuckDB that can open the files we create.
STORAGE_VERSION = "v1.4.0"
LOCK_WAIT_SECONDS = 3.0
# What DuckDB raises if this program has the file open with other settings.
_ALREADY_OPEN: tuple[type[Exception], ...] = (duckdb.ConnectionException,)
if not IS_DUCKDB_1:
    _ALREADY_OPEN += (duckdb.ResourceInUseException,)


def create_file(path: Path) -> duckdb.DuckDBPyConnection:
    """Create a database file in the format that older DuckDB releases read."""
    return duckdb.connect(f"duckdb:{path}", config={"storage_compatibility_version": STORAGE_VERSION})


def log_of(path: Path) -> Path:
    """Return the path of a database's write-ahead log."""
    return path.with_name(f"{path.name}.wal")


def check_no_log(path: Path) -> None:
    """Refuse to put a new database beside another's log, which DuckDB would replay into it."""
    if os.path.lexists(log_of(path)):
        raise StoreError(
            f"{quoted(log_of(path))} is the write-ahead log of another database, and may hold its last "
            "writes. Close that database, or delete the log if the database is gone."
        )


def open_file(path: Path, *, read_only: bool) -> duckdb.DuckDBPyConnection:
    """Open an existing file, waiting briefly for another process to let go of it."""
    _check_file(path, read_only=read_only)
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        before = path.stat()
        try:
            con = duckdb.connect(path, read_only=read_only)
        except _ALREADY_OPEN as error:
            if not read_only:
                raise StoreError(
                    f"This program already has {quoted(path)} open with other settings. "
                    "Close that connection, or pass it to geofair_db.connect."
                ) from error
            read_only = False  # This process has the file open for writing, and we must share that mode.
        except (duckdb.Error, UnicodeDecodeError) as error:
            if not re.search("Could not set lock|already open in", str(error)):
                raise StoreError(_unreadable(path, error)) from error
            if time.monotonic() > deadline:
                raise StoreError(_locked(path, error)) from error
            time.sleep(0.1)
        else:
            # `prune` may have swapped the file between DuckDB's opening and locking it.
            if read_only or os.path.samestat(before, path.stat()):
                return con
            con.close()


def _check_file(path: Path, *, read_only: bool) -> None:
    if not path.exists():
        raise StoreError(f"There is no database file at {quoted(path)}. Check the path, or load data first.")
    if not path.is_file():
        raise StoreError(f"{quoted(path)} is not a file. Give the path of a DuckDB database.")
    if not path.stat().st_size:
        raise StoreError(
            f"{quoted(path)} is empty, not a DuckDB database. Delete it, and the first load will create one."
        )
    # DuckDB would open CSV or Parquet as a view in memory, and fetch an extension for SQLite. Its prefix
    # "duckdb:" prevents both, but also keeps this program's other connections from sharing the file.
    if _first_bytes(path)[8:] != b"DUCK":
        raise StoreError(
            f"{quoted(path)} is not a DuckDB database. It was not touched. DB comes right after the verb."
        )
    # The mode is looked at too, since root could otherwise write to a published copy.
    if not read_only and not (os.access(path, os.W_OK) and path.stat().st_mode & WRITE_BITS):
        raise StoreError(
            f"{quoted(path)} is read-only, and this verb writes. Use the original, or make the file writable."
        )


def _first_bytes(path: Path) -> bytes:
    """Return the start of a file, which in DuckDB's has a checksum of 8 bytes and then "DUCK".

    If this process has the file open, its descriptor is reused. To close a second one would lift the
    process's locks on the file, as POSIX has it.
    """
    wanted = path.stat()
    for entry in Path("/dev/fd").glob("[0-9]*"):
        with suppress(OSError):
            if os.path.samestat(os.fstat(int(entry.name)), wanted):
                return os.pread(int(entry.name), 12, 0)
    with path.open("rb") as file:
        return file.read(12)


def _locked(path: Path, error: Exception) -> str:
    holder = re.search(r"(?:held|open) in\s+(.*?\(?PID \d+\)?)", str(error), re.DOTALL)
    return (
        f"{quoted(path)} is locked by {printable(holder[1]) if holder else 'another process'}. "
        "Close it there and try again. Give dashboards a copy made by `geofair publish`."
    )


def _unreadable(path: Path, error: Exception) -> str:
    if re.search("not a valid DuckDB|Could not read enough bytes|[Cc]orrupt|checksum", str(error)):
        return f"{quoted(path)} is cut short or damaged. It was not touched. DuckDB says: {printable(error)}"
    return f"Cannot open {quoted(path)}: {printable(error)}"
