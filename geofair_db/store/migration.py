"""Bring a store of an older format up to date: for good before a write, or for one connection to read.

sql/migrations/from_N holds a select for each table whose rows differ from those of format N. It reads the
old tables, and names its columns as sql/schema does. Any other table stays as it is, or starts empty.
"""

import duckdb

from geofair_db.store import schema
from geofair_db.store.schema import TEMPORARY, Namespace
from geofair_db.store.sqltext import identifier, statements, with_clause


def migrate(con: duckdb.DuckDBPyConnection, ns: Namespace, version: int) -> None:
    """Rewrite the tables that changed, and every view. Use it inside a transaction."""
    rewritten = _stage(con, ns, version)
    schema.refuse_foreign(con, ns, [*rewritten, *statements("views")], "Rename it, so that we can upgrade.")
    _drop_ours(con, ns, "view")
    for table in rewritten:
        con.execute(f"drop table if exists {ns}.{table}")
        schema.create_table(con, ns, table, text_ids=schema.text_ids(con, ns))
        con.execute(f"insert into {ns}.{table} select * from {TEMPORARY}.{table}")
    _drop_ours(con, TEMPORARY, "table")
    schema.create_views(con, ns)


def overlay(con: duckdb.DuckDBPyConnection, ns: Namespace, version: int) -> None:
    """Make a migrated copy among the connection's temporary objects, where DuckDB looks first.

    Only the tables that changed are copied, and they are small. Views stand in for the others.
    """
    for table in statements("schema").keys() - _stage(con, ns, version):
        schema.create_view(con, TEMPORARY, table, f"select * from {ns}.{table}")
    schema.create_views(con, TEMPORARY)
    for name in schema.foreign(con, ns, list(statements("views"))):  # A new view must not hide the user's.
        con.execute(f"drop view {TEMPORARY}.{identifier(name)}")


def remove_overlay(con: duckdb.DuckDBPyConnection) -> None:
    """Drop what `overlay` made."""
    for kind in ("view", "table"):
        _drop_ours(con, TEMPORARY, kind)


def _stage(con: duckdb.DuckDBPyConnection, ns: Namespace, version: int) -> list[str]:
    """Put the new rows of each table that changed into a temporary table, and return their names."""
    old = {table: f"select * from {ns}.{table}" for table in schema.ours(con, ns, "table")}
    selects = statements(f"migrations/from_{version}")
    changed = [table for table in statements("schema") if table in selects or table not in old]
    text_ids = schema.text_ids(con, ns)
    for table in changed:
        schema.create_table(con, TEMPORARY, table, text_ids=text_ids)
        if table in selects:
            steps = with_clause(["migrated"], old | {"migrated": selects[table]})
            con.execute(f"insert into {TEMPORARY}.{table} by name {steps} select * from migrated")
    con.execute(f"update {TEMPORARY}.geofair_settings set format_version = {schema.FORMAT_VERSION}")
    return changed


def _drop_ours(con: duckdb.DuckDBPyConnection, ns: Namespace, kind: str) -> None:
    for name in schema.ours(con, ns, kind):
        con.execute(f"drop {kind} {ns}.{identifier(name)}")
