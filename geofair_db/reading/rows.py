"""Hold a load's rows in order: as frames while they are few, and in DuckDB when SQL or their size asks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from geofair_db.reading import request
from geofair_db.reading.scratch import scratch_connection
from geofair_db.reading.survey import Survey
from geofair_db.store.sqltext import statements
from geofair_db.store.store import ArrowStream

# Going through DuckDB adds a quarter to the time of a clean load, so frames up to this size stay frames.
MEMORY_BYTES = 400 * 2**20


class Rows:
    """The files in sql/loading know these rows as `source`. What does not fit spills into `folder`."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.rows = 0
        self.schema: dict[str, pl.DataType] = {}
        self.survey = Survey()
        self._held: list[pl.DataFrame] = []
        self._room = MEMORY_BYTES
        self._con: duckdb.DuckDBPyConnection | None = None

    def __contains__(self, column: str) -> bool:
        return column in self.schema

    def add(self, block: pl.DataFrame) -> None:
        """Append rows. A column becomes text with the first block in which it is."""
        for name, dtype in block.schema.items():
            if self.schema.setdefault(name, dtype) != dtype == pl.String:
                self.schema[name] = dtype
                if self._con:
                    self._con.execute(f'alter table source alter "{name}" type varchar')
        if "user_id" in block and "item_id" in block:
            self.survey.add(block)
        self.rows += block.height
        self._held.append(block)
        # Polars counts the characters of text, and not the 16 bytes with which it points at each cell.
        self._room -= int(block.estimated_size()) + 16 * block.height * block.dtypes.count(pl.String())
        if self._con or self._room < 0:
            self._database()

    def blocks(self) -> Iterator[pl.DataFrame]:
        """Yield about a million rows at a time."""
        if not self._con:
            yield from (block.cast(self.schema) for block in self._held)  # type: ignore[arg-type]
            return
        ((end,),) = self._con.execute("select max(rowid) + 1 from source").fetchall()
        for start in range(0, end or 0, request.BLOCK_ROWS):
            query = f"from source where rowid >= {start} and rowid < {start + request.BLOCK_ROWS}"
            if (block := pl.DataFrame(self._con.sql(query))).height:
                yield block

    def run(self, statement: str, **parameters: Any) -> Any:
        """Run a file in sql/loading, and return its first row, if any."""
        found = self._database().execute(statements("loading")[statement], parameters).fetchall()
        return found[0] if found else None

    def close(self) -> None:
        """Let go of the rows."""
        self._held.clear()
        if self._con:
            self._con.close()

    def _database(self) -> duckdb.DuckDBPyConnection:
        if not self._con:
            self._con = scratch_connection(self.folder)
            self._con.from_arrow(ArrowStream(pl.DataFrame(schema=self.schema))).create("source")
        while self._held:
            block = self._held.pop(0).select(list(self.schema))
            self._con.from_arrow(ArrowStream(block)).insert_into("source")
        return self._con
