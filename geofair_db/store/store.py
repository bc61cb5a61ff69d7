"""A connection to one store, with one transaction for each verb."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import duckdb
import polars as pl

from geofair_db.errors import GeofairError, InputError, StoreError
from geofair_db.files import whole_file
from geofair_db.store import opening, schema
from geofair_db.store.sqltext import identifier
from geofair_db.text import printable, quoted

Parameters = Sequence[Any] | Mapping[str, Any] | None


class ArrowStream:
    """Shows DuckDB only the Arrow interface of a frame, which spares us a dependency on pyarrow."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


class Store:
    """A file that we open on demand, or a connection that we borrow.

    Queries run inside `reading()` or `writing()`, and name our objects as `f"{store.ns}.ratings"`.
    """

    ns: schema.Namespace

    def __init__(self, target: str | os.PathLike[str] | duckdb.DuckDBPyConnection, schema: str) -> None:
        self.schema = schema
        self.path: Path | None = None
        self.borrowed = isinstance(target, duckdb.DuckDBPyConnection)
        self._con: duckdb.DuckDBPyConnection | None = None
        self._writable = True
        self._in_verb = False
        if isinstance(target, duckdb.DuckDBPyConnection):
            self._use(target)
        elif target == ":memory:":
            self._use(duckdb.connect())
        else:
            self.path = Path(target).expanduser().resolve()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file. A borrowed connection stays open."""
        if self._con is not None and not self.borrowed:
            con, self._con = self._con, None
            con.close()

    @property
    def con(self) -> duckdb.DuckDBPyConnection:
        """The DuckDB connection, for queries of your own. A file that no verb has opened is opened to read."""
        if self._con is None:
            self._open(read_only=True)
        assert self._con is not None
        return self._con

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Read one state of an existing store. Inside a caller's transaction, that is the state it sees."""
        with ExitStack() as stack:
            if not self._in_verb:
                stack.enter_context(self._verb())
                if not self._in_transaction():
                    stack.enter_context(self._transaction())
                self._require_store(create=False)
            yield

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[None]:
        """Write all or nothing. With `create`, a missing file or store is made, and unmade on failure."""
        with ExitStack() as stack:
            if not self._in_verb:
                stack.enter_context(self._verb())
                if self.path is not None and self._con is None and create and not self.path.exists():
                    self._use(opening.create_file(stack.enter_context(whole_file(self.path, replace=False))))
                    stack.callback(self.close)
                elif self._con is None or not self._writable:
                    self.close()
                    self._open(read_only=False)
                if self._in_transaction():
                    raise StoreError(
                        "The connection is inside a transaction, and DuckDB has no savepoints with which "
                        "to undo a failed verb alone. Commit or roll back first. Your transaction is intact."
                    )
                stack.enter_context(self._transaction())
                self._require_store(create=create)
            yield

    @contextmanager
    def output(self, path: str | os.PathLike[str], *, replace: bool) -> Iterator[Path]:
        """Like `whole_file`, but never over a database that is open here or its log. Use it inside a verb."""
        target = Path(path).expanduser().resolve()
        for (name,) in self.rows("select path from duckdb_databases() where path is not null"):
            for own in (Path(name), Path(f"{name}.wal")):
                if own.resolve() == target or (own.exists() and target.exists() and own.samefile(target)):
                    raise InputError(
                        f"{quoted(path)} is the database itself or its log. Choose another name. "
                        "Nothing was written."
                    )
        with whole_file(target, replace=replace) as scratch:
            yield scratch

    def execute(self, query: str, parameters: Parameters = None) -> None:
        """Run a statement."""
        self.con.execute(query, parameters).fetchall()

    def rows(self, query: str, parameters: Parameters = None) -> list[tuple[Any, ...]]:
        """Return the rows of a small result."""
        return self.con.execute(query, parameters).fetchall()

    def value(self, query: str, parameters: Parameters = None) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        found = self.rows(query, parameters)
        return found[0][0] if found else None

    def frame(self, query: str, parameters: Parameters = None) -> pl.DataFrame:
        """Return the result as a Polars frame."""
        return pl.DataFrame(self.con.sql(query, params=parameters))

    @contextmanager
    def registered(self, frame: Any) -> Iterator[str]:
        """Yield a name under which SQL can read a frame."""
        name = f"geofair_{uuid.uuid4().hex}"
        self.con.register(name, ArrowStream(frame))
        try:
            yield name
        finally:
            with suppress(duckdb.Error):  # The rollback of a failed transaction removes the name.
                self.con.unregister(name)

    def insert(self, table: str, frame: pl.DataFrame) -> None:
        """Append a frame to one of our tables, matching columns by name."""
        with self.registered(frame) as name:
            self.execute(f"insert into {self.ns}.{table} by name select * from {name}")

    def insert_row(self, table: str, row: Mapping[str, Any]) -> None:
        """Append one row to one of our tables."""
        columns, marks = ", ".join(map(identifier, row)), ", ".join("?" * len(row))
        self.execute(f"insert into {self.ns}.{table} ({columns}) values ({marks})", list(row.values()))

    def _open(self, *, read_only: bool) -> None:
        if self.path is None:
            raise StoreError("This database in memory has been closed.")
        self._use(opening.open_file(self.path, read_only=read_only), writable=not read_only)

    def _use(self, con: duckdb.DuckDBPyConnection, *, writable: bool = True) -> None:
        self._con, self._writable = con, writable
        self.ns = schema.Namespace(self.value("select current_database()"), self.schema)
        if not self.borrowed:
            self.execute("set enable_progress_bar = false")

    def _in_transaction(self) -> bool:
        return self.value("select txid_current()") == self.value("select txid_current()")

    def _require_store(self, *, create: bool) -> None:
        if schema.is_present(self.con, self.ns):
            return
        if not create:
            raise StoreError(
                f"Schema {quoted(self.schema)} of this database holds no geofair_db tables. "
                "Load data first, or name their schema with --schema."
            )
        schema.create(self.con, self.ns)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self.con.begin()
        try:
            yield
            self.con.commit()
        except BaseException:
            with suppress(duckdb.Error):  # A failed commit has already rolled back.
                self.con.interrupt()
                self.con.rollback()
            raise

    @contextmanager
    def _verb(self) -> Iterator[None]:
        self._in_verb = True
        try:
            yield
        except (duckdb.Error, OSError) as error:
            raise GeofairError(f"{printable(error)} Nothing was written.") from error
        finally:
            self._in_verb = False
