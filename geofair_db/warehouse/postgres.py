"""Write lists or prices to PostgreSQL, through ADBC."""

from collections.abc import Mapping, Sequence
from typing import Any

from geofair_db.errors import InputError
from geofair_db.store.postgres_session import frame, session
from geofair_db.store.store import Store
from geofair_db.text import quoted
from geofair_db.warehouse.dialects import DIALECTS

_TYPES = {"BIGINT": "bigint", "INTEGER": "integer", "DOUBLE": "double precision", "VARCHAR": "text"}
_COLUMNS = """
select attname::text, format_type(atttypid, atttypmod) from pg_attribute
where attrelid = to_regclass({}) and attnum > 0 and not attisdropped
"""
_SCHEMA_AND_NAME = """
select nspname::text, relname::text from pg_class inner join pg_namespace on pg_namespace.oid = relnamespace
where pg_class.oid = to_regclass({})
"""


def export_rows(
    store: Store, select: str, url: str, *, table: str, keys: Sequence[str], replace: bool
) -> int:
    """Write the rows of a select to a table in one transaction, and return their number.

    A table that exists is emptied and filled, so that its views, grants and indexes stay. It must have
    the columns `keys`.
    """
    name = DIALECTS["postgres"].table(table)
    rows = store.con.sql(select)
    our_types = {column: _TYPES[str(kind)] for column, kind in zip(rows.columns, rows.types, strict=True)}
    with session(url, f"write table {quoted(table)}") as cursor:
        their_types = dict(_look_up(cursor, _COLUMNS, name))
        if their_types:
            missing = [key for key in keys if key not in their_types]
            _check_replaceable(cursor, name, table, missing, replace)
            # This lock holds off a second export and no reader. TRUNCATE would block readers, and show no
            # rows at all to one whose snapshot is older.
            cursor.execute(f"lock table {name} in exclusive mode")
            cursor.execute(f"delete from {name}")
        else:
            definitions = ", ".join(f"{column} {kind}" for column, kind in our_types.items())
            cursor.execute(f"create table {name} ({definitions})")
            their_types = our_types

        shared = {column: their_types[column] for column in our_types if column in their_types}
        rows = rows.select(", ".join(shared))
        if shared.items() <= our_types.items():
            schema, relation = _look_up(cursor, _SCHEMA_AND_NAME, name)[0]
            written = cursor.adbc_ingest(relation, rows, mode="append", db_schema_name=schema)
        else:
            written = _insert_converted(cursor, name, rows, shared)
        cursor.connection.commit()
        store.finished_writes += 1
    return written


def _insert_converted(cursor: Any, name: str, rows: Any, types: Mapping[str, str]) -> int:
    """Write rows to columns of other types, through a temporary table, and return their number."""
    written = cursor.adbc_ingest("geofair_export", rows, temporary=True)
    # An assignment converts only what is safe. A cast would cut text short, or make "007" 7.
    values = ", ".join(f"{column}::uuid" if kind == "uuid" else column for column, kind in types.items())
    cursor.execute(f"insert into {name} ({', '.join(types)}) select {values} from pg_temp.geofair_export")
    return written


def _check_replaceable(cursor: Any, name: str, table: str, missing: list[str], replace: bool) -> None:
    """Refuse to empty a table unless that was asked for, it has our key columns, and all rows would go."""
    if not replace:
        raise InputError(f"Table {quoted(table)} exists. Pass --replace to overwrite its rows.")
    if missing:
        raise InputError(
            f"Table {quoted(table)} has no column {missing[0]}, so it holds something else. Choose another "
            "name."
        )
    if _look_up(cursor, "select row_security_active(to_regclass({}))", name)[0][0]:
        raise InputError(
            f"Table {quoted(table)} has row-level security for this role, so old rows that it cannot see "
            "would stay beside the new. Export as a role that bypasses it, such as the table's owner, or to "
            "another table."
        )


def _look_up(cursor: Any, select: str, name: str) -> list[Any]:
    """Return the rows of a select about a table, whose name takes the place of {}."""
    return frame(cursor, select.format(DIALECTS["postgres"].constant(name))).rows()
