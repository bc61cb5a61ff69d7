"""Bring a store of an older format up to date: for good before a write, or for one connection to read.

`sql/migrations/from_N/TABLE.sql` selects a table's rows in format N + 1 from the tables of format N. The
steps are chained, so a change is written once, for the format just before it. A table without a step stays
as it is, or starts empty if it is new. Views need no step, because all of them are made again.
"""

import duckdb

from geofair_db.store import schema
from geofair_db.store.schema import FORMAT_VERSION, TEMPORARY, Namespace
from geofair_db.store.sqltext import identifier, sources, statements


def migrate(con: duckdb.DuckDBPyConnection, ns: Namespace, version: int) -> None:
    """Rewrite the tables that changed, and every view. Use it inside a transaction."""
    stored = _stored_rows(con, ns)
    migrated = _migrated_rows(stored, version)
    changed = [table for table in statements("schema") if _has_changed(table, stored, migrated)]
    schema.refuse_foreign(con, ns, [*changed, *statements("views")], "Rename it, so that we can upgrade.")
    text_ids = schema.text_ids(con, ns)
    _drop_ours(con, ns, "view")
    # A step may read any old table, so all of the new ones are filled before an old one is dropped.
    for table in changed:
        schema.create_table(con, ns, table, text_ids=text_ids, under=f"{table}_migrated")
        if table in migrated:
            con.execute(f"insert into {ns}.{table}_migrated by name {migrated[table]}")
    for table in changed:
        con.execute(f"drop table if exists {ns}.{table}")
        con.execute(f"alter table {ns}.{table}_migrated rename to {table}")
    schema.create_views(con, ns)


def overlay(con: duckdb.DuckDBPyConnection, ns: Namespace, version: int) -> None:
    """Show the store in the current format among the temporary objects, where DuckDB looks first.

    A view stands in for each stored table, so no row is copied.
    """
    stored = _stored_rows(con, ns)
    migrated = _migrated_rows(stored, version)
    text_ids = schema.text_ids(con, ns)
    for table in statements("schema"):
        if not _has_changed(table, stored, migrated):
            schema.create_view(con, TEMPORARY, table, stored[table])
            continue
        schema.create_table(con, TEMPORARY, table, text_ids=text_ids)
        if table in migrated:
            _replace_by_view(con, table, migrated[table])
    schema.create_views(con, TEMPORARY)
    for name in schema.foreign(con, ns, list(statements("views"))):  # A new view must not hide the user's.
        con.execute(f"drop view {TEMPORARY}.{identifier(name)}")


def remove_overlay(con: duckdb.DuckDBPyConnection) -> None:
    """Drop what `overlay` made."""
    for kind in ("view", "table"):
        _drop_ours(con, TEMPORARY, kind)


def _stored_rows(con: duckdb.DuckDBPyConnection, ns: Namespace) -> dict[str, str]:
    """Return a select for each table of the store, as it is stored."""
    return {table: f"select * from {ns}.{table}" for table in schema.ours(con, ns, "table")}


def _migrated_rows(stored: dict[str, str], version: int) -> dict[str, str]:
    """Return a select for each table that has rows to carry over, in the current format."""
    tables = dict(stored)
    for step in range(version, FORMAT_VERSION):
        before = dict(tables)
        for table, select in statements(f"migrations/from_{step}").items():
            if table in sources(select) and table not in before:
                continue  # The file is older than the table, which therefore starts empty.
            inputs = [f"{name} as ({before[name]})" for name in before if name in sources(select)]
            tables[table] = f"with {', '.join(inputs)} select * from (\n{select}\n)"
    settings = tables["geofair_settings"]
    tables["geofair_settings"] = f"select * replace ({FORMAT_VERSION} as format_version) from ({settings})"
    return tables


def _has_changed(table: str, stored: dict[str, str], migrated: dict[str, str]) -> bool:
    return table not in stored or migrated[table] != stored[table]


def _replace_by_view(con: duckdb.DuckDBPyConnection, table: str, select: str) -> None:
    """Replace an empty temporary table by a view of these rows, with the table's columns and types."""
    empty = con.sql(f"from {TEMPORARY}.{table}")
    columns = [
        f"cast({identifier(column)} as {kind}) as {identifier(column)}"
        for column, kind in zip(empty.columns, empty.types, strict=True)
    ]
    con.execute(f"drop table {TEMPORARY}.{table}")
    schema.create_view(con, TEMPORARY, table, f"select {', '.join(columns)} from ({select})")


def _drop_ours(con: duckdb.DuckDBPyConnection, ns: Namespace, kind: str) -> None:
    for name in schema.ours(con, ns, kind):
        con.execute(f"drop {kind} {ns}.{identifier(name)}")
