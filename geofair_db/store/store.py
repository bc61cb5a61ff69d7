"""A connection to one store, with one transaction for each verb."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import duckdb

from geofair_db.errors import InputError, StoreError
from geofair_db.files import whole_file
from geofair_db.store import migration, names, opening, schema
from geofair_db.store.session import Session, in_transaction, translated
from geofair_db.store.sqltext import identifier
from geofair_db.text import quoted

if TYPE_CHECKING:
    import polars as pl

Parameters = Sequence[Any] | Mapping[str, Any] | None


class ArrowStream:
    """Shows DuckDB only the Arrow interface of a frame, which spares us a dependency on pyarrow."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__(requested_schema)


class Store:
    """A file that we open on demand, or a connection that we borrow.

    Queries run inside `reading()` or `writing()`, and name our objects as `f"{store.ns}.ratings"`.
    That is `home`, where they are stored, except while a store of an older format is read through an overlay.
    """

    home: schema.Namespace
    ns: schema.Namespace
    # False for a `ScratchStore`, which needs neither views nor the fingerprints by which runs go stale.
    holds_runs = True

    def __init__(self, target: str | os.PathLike[str] | duckdb.DuckDBPyConnection, schema: str) -> None:
        names.check(schema, "schema")
        self.schema = schema
        self.path: Path | None = None
        self.borrowed = isinstance(target, duckdb.DuckDBPyConnection)
        self.is_scratch = False  # Whether the user never sees it, so that a load writes nothing of theirs.
        self.finished_writes = 0  # Transactions committed, and files put in place.
        self._con: duckdb.DuckDBPyConnection | None = None
        self._session: Session | None = None
        self._writable = True
        self._in_verb = False
        self._shown_version: int | None = None  # The store's format when `con` was last asked for.
        with translated():
            if isinstance(target, duckdb.DuckDBPyConnection):
                self._use(target)
            elif target == ":memory:":
                self._use(duckdb.connect())
            elif isinstance(target, str | os.PathLike):
                self.path = names.local_path(target)
            else:
                raise InputError(f"Pass a path or a DuckDB connection, not a {type(target).__name__}.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file. A borrowed connection stays open."""
        if self._con is not None and not self.borrowed:
            con = self._con
            self._con = None
            con.close()

    @property
    def con(self) -> duckdb.DuckDBPyConnection:
        """The DuckDB connection, for queries of your own. A file that no verb has opened is opened to read.

        Inside a verb it is that verb's own session.
        """
        if self._session is not None:
            return cast(duckdb.DuckDBPyConnection, self._session)
        con = self._connection(write=False)
        self._show_current_format(con)
        return con

    @property
    def reopens_to_write(self) -> bool:
        """Whether the next verb that writes will close the connection, which is open only to read."""
        return self._con is not None and not self._writable

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Read one committed state of an existing store."""
        with ExitStack() as stack:
            if not self._in_verb:
                stack.enter_context(self.session())
                stack.enter_context(self._transaction(write=False))
            yield

    @contextmanager
    def writing(self, *, create: bool = False) -> Iterator[None]:
        """Write all or nothing. With `create`, a missing file or store is made, and unmade on failure."""
        with ExitStack() as stack:
            if not self._in_verb:
                stack.enter_context(self.session(write=True, create=create))
                stack.enter_context(self._transaction(write=True, create=create))
            yield

    @contextmanager
    def session(self, *, write: bool = False, create: bool = False) -> Iterator[None]:
        """Open a session without a transaction, for a verb that needs several, or has work around one.

        With `create`, a missing file is made, and unmade on failure.
        """
        if self._session is not None:
            yield
            return
        with translated(), ExitStack() as stack:
            if create and self._con is None and self.path is not None:
                stack.enter_context(self._created_if_missing(self.path))
            con = self._connection(write=write)
            if write and in_transaction(con):
                raise StoreError(
                    "The connection is inside a transaction, and DuckDB has no savepoints with which "
                    "to undo a failed verb alone. Commit or roll back first. Your transaction is intact."
                )
            session = Session(con)
            self._session = session
            try:
                session.use_defaults()
                yield
            finally:
                self._session = None
                is_usable = session.end()
                if not is_usable and self.path is not None:
                    self.close()  # The next verb opens the file afresh, which is how DuckDB recovers.

    @contextmanager
    def output(
        self, path: str | os.PathLike[str], *, replace: bool, read_only: bool = False
    ) -> Iterator[Path]:
        """Like `whole_file`, but never over a database that is open here or its log. Use it inside a verb."""
        target = names.local_path(path)
        for (name,) in self.rows("select path from duckdb_databases() where path is not null"):
            for own in (Path(name), opening.log_of(Path(name))):
                if own.resolve() == target or (own.exists() and target.exists() and own.samefile(target)):
                    raise InputError(
                        f"{quoted(path)} is the database itself or its write-ahead log. Choose another name."
                    )
        with whole_file(target, replace=replace, read_only=read_only) as scratch:
            yield scratch
        self.finished_writes += 1

    def view(self, name: str) -> str:
        """Return what a FROM clause needs to read one of our views."""
        return f"{self.ns}.{name}"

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

    def frame(self, query: str, parameters: Parameters = None) -> "pl.DataFrame":
        """Return the result as a Polars frame."""
        import polars as pl  # Commands that need no frame start in half the time.

        return pl.DataFrame(self.con.sql(query, params=parameters))

    @contextmanager
    def registered(self, frame: Any) -> Iterator[str]:
        """Yield a name under which SQL can read a frame."""
        name = f"geofair_{uuid.uuid4().hex}"
        stream = ArrowStream(frame)
        self.con.register(name, stream)
        try:
            yield name
        finally:
            stream.frame = None  # DuckDB holds on to what was registered until the transaction ends.
            with suppress(duckdb.Error):  # The rollback of a failed transaction removes the name.
                self.con.unregister(name)

    def insert(self, table: str, frame: "pl.DataFrame") -> None:
        """Append a frame to one of our tables, matching columns by name."""
        with self.registered(frame) as name:
            self.execute(f"insert into {self.ns}.{table} by name select * from {name}")

    def insert_row(self, table: str, row: Mapping[str, Any]) -> None:
        """Append one row to one of our tables."""
        columns = ", ".join(map(identifier, row))
        marks = ", ".join("?" for _ in row)
        self.execute(f"insert into {self.ns}.{table} ({columns}) values ({marks})", list(row.values()))

    def _connection(self, *, write: bool) -> duckdb.DuckDBPyConnection:
        """Return the connection, after opening the file, or opening it again to write."""
        if self._con is None or (write and not self._writable):
            if self.path is None:
                raise StoreError("This database in memory has been closed.")
            self.close()
            return self._use(opening.open_file(self.path, read_only=not write), writable=write)
        return self._con

    def _use(self, con: duckdb.DuckDBPyConnection, *, writable: bool = True) -> duckdb.DuckDBPyConnection:
        self._con = con
        self._writable = writable
        catalog = con.execute("select current_database()").fetchall()[0][0]
        self.home = schema.Namespace(catalog, self.schema)
        self.ns = self.home
        self._shown_version = None
        if not self.borrowed:
            # Left alone, DuckDB hears Ctrl-C only between tasks, and one task can be a whole query.
            con.execute("set enable_progress_bar = false; set scheduler_process_partial = true")
        return con

    def _show_current_format(self, con: duckdb.DuckDBPyConnection) -> None:
        """Let the user's queries see a store of format 1 through an overlay, until it is migrated.

        Any other store shows its own views between verbs. An overlay would break those, by hiding what they
        read. A store outside `main` is queried as SCHEMA.VIEW, which finds them and not the overlay.
        """
        if self.borrowed or self.schema.lower() != "main" or self._shown_version == schema.FORMAT_VERSION:
            return
        with translated():
            with con.cursor() as aside:  # A query on `con` would end a result that is yet to be fetched.
                found = schema.version(aside, self.home)
            if self._shown_version not in (None, found):
                migration.remove_overlay(con)
            if found == 1 and self._shown_version != 1:
                migration.overlay(con, self.home, found)
        self._shown_version = found

    @contextmanager
    def _created_if_missing(self, path: Path) -> Iterator[None]:
        """Build a missing file under a scratch name, and move it into place only if the verb succeeds."""
        with translated(), ExitStack() as stack:
            if path.exists():
                yield
                return
            opening.check_no_log(path)
            scratch = stack.enter_context(whole_file(path, replace=False))
            stack.callback(self.close)
            self._use(opening.create_file(scratch))
            writes_before = self.finished_writes
            try:
                yield
            finally:
                self.finished_writes = writes_before  # A commit counts only once its file is in place.
            self.close()
            # DuckDB says nothing if it cannot empty its log into the file, and only the file is moved.
            if opening.log_of(scratch).exists():
                raise StoreError(f"Could not finish {quoted(path)}. Is the disk full?")
        self.finished_writes += 1

    @contextmanager
    def _transaction(self, *, write: bool, create: bool = False) -> Iterator[None]:
        """Run one transaction on a store of the current format, which is first made, migrated or overlaid."""
        assert self._con is not None and self._session is not None
        found = schema.version(self.con, self.home)
        if found is None and not create:
            raise StoreError(
                f"Schema {quoted(self.schema)} of this database holds no geofair_db tables. "
                "Load data first, or name their schema with --schema."
            )
        try:
            self._in_verb = True
            self.con.begin()
            if found is None:
                schema.create(self.con, self.home)
            elif found < schema.FORMAT_VERSION and write:
                migration.migrate(self.con, self.home, found)
            elif found < schema.FORMAT_VERSION:
                migration.overlay(self.con, self.home, found)
                self.ns = schema.TEMPORARY
            yield
            if self.ns != self.home:
                migration.remove_overlay(self.con)
            self._session.commit()
            if write:
                self.finished_writes += 1
        except BaseException:
            self._session.abort()
            raise
        finally:
            self._in_verb = False
            self.ns = self.home
        if write and self._shown_version is not None:
            self._show_current_format(self._con)
