"""Put a read-only copy of the database where dashboards can hold it open."""

import os
from dataclasses import dataclass

from geofair_db.files import copy_access
from geofair_db.results import Result
from geofair_db.store import copying, names, opening
from geofair_db.store.store import Store
from geofair_db.text import counted, quoted


@dataclass(frozen=True)
class Published(Result):
    """Where the copy is, and what it holds."""

    file: str
    runs: int
    size: int

    def __str__(self) -> str:
        return (
            f"Published a read-only copy of the whole database to {quoted(self.file)}: "
            f"{counted(self.runs, 'run')}, {self.size / 1e6:,.1f} MB."
        )


def publish(store: Store, file: str | os.PathLike[str], *, replace: bool = False) -> Published:
    """Make a read-only copy of the database for dashboards, replacing the old one atomically.

    A process that holds the old copy goes on reading it, until it has closed all of its connections to it.
    The copy has the user's own tables too, so a first copy takes the permissions of the original.
    """
    with store.session():
        with store.reading():
            runs = store.value(f"select count(*) from {store.ns}.geofair_runs")
        source = store.value(
            "select path from duckdb_databases() where database_name = ?", [store.home.catalog]
        )
        with store.output(file, replace=replace, read_only=True) as scratch:
            opening.check_no_log(names.local_path(file))
            copying.copy_database(store, scratch)
            size = scratch.stat().st_size
            if source is not None:
                copy_access(names.local_path(source), scratch)
    return Published(os.fspath(file), runs, size)
