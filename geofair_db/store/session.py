"""A connection of our own beside the user's, so that neither disturbs the other."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import duckdb

from geofair_db.errors import GeofairError, StoreError
from geofair_db.store.sqltext import literal, table_name
from geofair_db.text import printable

# Settings that a new connection inherits, that would change our results, and that it can set for itself.
SETTINGS = {
    "arrow_lossless_conversion": "false",
    "arrow_output_list_view": "false",
    "default_collation": "",
    "default_null_order": "nulls_last",
    "default_order": "ascending",
    "enable_progress_bar": "false",
    "errors_as_json": "false",
    "ieee_floating_point_ops": "true",
    "integer_division": "false",
    "preserve_insertion_order": "true",
}
_CURRENT = "select " + ", ".join(f"lower(cast(current_setting('{name}') as varchar))" for name in SETTINGS)


class Session:
    """Stands in for a connection during one verb.

    DuckDB looks among a connection's temporary tables first, even from inside a view, so a frame registered
    as "ratings" would take the place of ours. Here there are none, and no error of ours can abort the
    user's transaction. Only `table` goes to their connection, since it looks up a name that they gave.
    """

    def __init__(self, theirs: duckdb.DuckDBPyConnection) -> None:
        self._theirs = theirs
        self._ours = theirs.cursor()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ours, name)

    def table(self, name: str) -> duckdb.DuckDBPyRelation:
        """Return a table or view as the user's own query would find it."""
        # In DuckDB 1, the connection's method `table` looks in `main` first, whatever the search path.
        return self._theirs.sql(f"from {table_name(name)}")

    def use_defaults(self) -> None:
        """Go back to DuckDB's defaults where they matter, in this session alone."""
        current = self._ours.execute(_CURRENT).fetchall()[0]
        for (name, wanted), value in zip(SETTINGS.items(), current, strict=True):
            if value == wanted or (name, value) == ("default_order", "asc"):
                continue
            try:
                self._ours.execute(f"set session {name} = {literal(wanted)}")
            except duckdb.InvalidInputException as error:
                if name != "enable_progress_bar":
                    raise StoreError(
                        f"This connection's settings are locked with {name} = {value}, and geofair_db needs "
                        f"{literal(wanted)}. Add it to allowed_configs before locking."
                    ) from error

    def commit(self) -> None:
        """Commit. On a full disk the change may fit in the log but not in the file, and is safe there."""
        try:
            self._ours.commit()
        except duckdb.FatalException as error:
            if "COMMIT succeeded" not in str(error):
                raise

    def abort(self) -> None:
        """Stop what is running and roll back."""
        with suppress(duckdb.Error):  # A failed commit has already rolled back.
            self._ours.interrupt()
            self._ours.rollback()

    def end(self) -> bool:
        """Close the session, and say whether the database is still usable. After a fatal error it is not."""
        try:
            self._ours.execute("select 1").fetchall()
        except duckdb.Error as error:
            return not isinstance(error, duckdb.FatalException)
        finally:
            self._ours.close()
        return True


def in_transaction(con: duckdb.DuckDBPyConnection) -> bool:
    """Say whether the connection has begun a transaction. Outside one, each statement has its own id."""
    try:
        first = con.execute("select txid_current()").fetchall()
        second = con.execute("select txid_current()").fetchall()
    except duckdb.TransactionException:  # It has, and an error has aborted it.
        return True
    return first == second


@contextmanager
def translated() -> Iterator[None]:
    """Raise the errors of DuckDB and of the system as ours, and DuckDB's report of Ctrl-C as Python's."""
    try:
        yield
    except (duckdb.Error, OSError) as error:
        raise GeofairError(f"{printable(error).rstrip('.')}.") from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise
