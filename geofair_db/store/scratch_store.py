"""A store in memory for one call, which is made in a fraction of the time that a real one takes."""

import uuid
from functools import cache

import duckdb

from geofair_db.store import schema
from geofair_db.store.sqltext import statements, with_clause
from geofair_db.store.store import Store


class ScratchStore(Store):
    """Holds labels and no runs. It has no views, since creating those takes longer than most repairs.

    A query that names a view through `view` gets its definition in its place.
    """

    holds_runs = False

    def __init__(self) -> None:
        con = _shared_instance().cursor()
        catalog = f"geofair_{uuid.uuid4().hex}"
        con.execute(f"attach ':memory:' as {catalog}; use {catalog}")
        super().__init__(con, "main")
        self.borrowed = False
        tables = ";".join(statements("schema").values())
        settings = f"insert into geofair_settings (format_version) values ({schema.FORMAT_VERSION})"
        con.execute(f"begin; {tables}; {settings}; commit")

    def view(self, name: str) -> str:
        tables = {table: f"select * from {self.ns}.{table}" for table in statements("schema")}
        steps = with_clause([name], statements("views") | tables, hint="not materialized ")
        return f"({steps} select * from {name})"

    def close(self) -> None:
        """Drop the tables, and free their memory."""
        if self._con is not None:
            self._con.execute(f"use memory; detach {self.home.catalog}")
        super().close()


@cache
def _shared_instance() -> duckdb.DuckDBPyConnection:
    """Starting DuckDB takes far longer than attaching a catalog, so all scratch stores share one instance."""
    # One call that fails must leave no trace for the next.
    return duckdb.connect(config={"disable_database_invalidation": True})
