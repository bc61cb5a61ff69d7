"""Write lists or prices to PostgreSQL, through ADBC."""

from collections.abc import Sequence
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
_PLACE = """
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
    lists = store.con.sql(select)
    ours = {column: _TYPES[str(kind)] for column, kind in zip(lists.columns, lists.types, strict=True)}
    with session(url, f"write table {quoted(table)}") as cursor:
        if not (theirs := dict(_rows(cursor, _COLUMNS, name))):
            cursor.execute(f"create table {name} ({', '.join(f'{c} {kind}' for c, kind in ours.items())})")
            theirs = ours
        else:
            _empty(cursor, name, table, [key for key in keys if key not in theirs], replace)
        shared = {column: kind for column, kind in ours.items() if column in theirs}
        rows = lists.select(", ".join(shared))
        if all(theirs[column] == kind for column, kind in shared.items()):
            schema, relation = _rows(cursor, _PLACE, name)[0]
            written = cursor.adbc_ingest(relation, rows, mode="append", db_schema_name=schema)
        else:
            # An assignment converts only what is safe. A cast would cut text short, or make "007" 7.
            written = cursor.adbc_ingest("geofair_export", rows, temporary=True)
            values = ", ".join(f"{c}::uuid" if theirs[c] == "uuid" else c for c in shared)
            cursor.execute(
                f"insert into {name} ({', '.join(shared)}) select {values} from pg_temp.geofair_export"
            )
        cursor.connection.commit()
        store.finished_writes += 1
    return written


def _empty(cursor: Any, name: str, table: str, missing: list[str], replace: bool) -> None:
    if not replace:
        raise InputError(f"Table {quoted(table)} exists. Pass --replace to overwrite its rows.")
    if missing:
        raise InputError(
            f"Table {quoted(table)} has no column {missing[0]}, so it holds something else. Choose another "
            "name."
        )
    if _rows(cursor, "select row_security_active(to_regclass({}))", name)[0][0]:
        raise InputError(
            f"Table {quoted(table)} has row-level security for this role, so old rows that it cannot see "
            "would stay beside the new. Export as a role that bypasses it, such as the table's owner, or to "
            "another table."
        )
    # This lock holds off a second export and no reader. TRUNCATE would block readers, and show no rows
    # at all to one whose snapshot is older.
    cursor.execute(f"lock table {name} in exclusive mode")
    cursor.execute(f"delete from {name}")


def _rows(cursor: Any, select: str, name: str) -> list[Any]:
    return frame(cursor, select.format(DIALECTS["postgres"].constant(name))).rows()
