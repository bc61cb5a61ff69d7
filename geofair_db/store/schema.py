"""Create our tables and views, and tell ours from the user's."""

import duckdb

from geofair_db.errors import StoreError
from geofair_db.store.sqltext import heading, identifier, in_dependency_order, literal, statements
from geofair_db.text import printable, quoted

FORMAT_VERSION = 1
MARK = "[geofair_db] "


class Namespace:
    """The catalog and schema that hold our objects. As text, it is their quoted prefix."""

    def __init__(self, catalog: str, schema: str) -> None:
        self.catalog = catalog
        self.schema = schema

    def __str__(self) -> str:
        return f"{identifier(self.catalog)}.{identifier(self.schema)}"


def is_present(con: duckdb.DuckDBPyConnection, ns: Namespace) -> bool:
    """Say whether the schema holds a store. One from a newer release is refused.

    Ask outside a transaction, which the failed query would abort.
    """
    try:
        (version,) = con.execute(f"select max(format_version) from {ns}.geofair_settings").fetchall()[0]
    except (duckdb.CatalogException, duckdb.BinderException):
        return False
    if version != FORMAT_VERSION:
        raise StoreError(
            f"This store has format version {printable(version)}, and this geofair_db reads version "
            f"{FORMAT_VERSION}. Upgrade geofair_db. The file was not touched."
        )
    return True


def create(con: duckdb.DuckDBPyConnection, ns: Namespace) -> None:
    """Create an empty store."""
    tables = statements("schema")
    _refuse_foreign(con, ns, [*tables, *statements("views")])
    con.execute(f"create schema if not exists {ns}")
    for name, statement in tables.items():
        con.execute(statement.replace(f"create table {name}", f"create table {ns}.{name}"))
        con.execute(f"comment on table {ns}.{name} is {literal(MARK + heading(statement))}")
    con.execute(f"insert into {ns}.geofair_settings (format_version) values ({FORMAT_VERSION})")
    create_views(con, ns)


def create_views(con: duckdb.DuckDBPyConnection, ns: Namespace) -> None:
    """Create every view, or create it again so that it takes up new column types."""
    views = statements("views")
    _refuse_foreign(con, ns, list(views))
    for name in in_dependency_order(views, views):
        con.execute(f"create or replace view {ns}.{name} as\n{views[name]}")
        con.execute(f"comment on view {ns}.{name} is {literal(MARK + heading(views[name]))}")


def _refuse_foreign(con: duckdb.DuckDBPyConnection, ns: Namespace, names: list[str]) -> None:
    taken = con.execute(
        """
        select name from (
            select database_name, schema_name, table_name as name, comment from duckdb_tables()
            union all
            select database_name, schema_name, view_name as name, comment from duckdb_views()
        )
        where database_name = ? and lower(schema_name) = lower(?) and list_contains(?, lower(name))
            and not starts_with(coalesce(comment, ''), ?)
        order by name
        """,
        [ns.catalog, ns.schema, names, MARK],
    ).fetchall()
    if taken:
        raise StoreError(
            f"Schema {quoted(ns.schema)} already has a table or view {quoted(taken[0][0])} that is not ours. "
            "Pass --schema to keep geofair_db's tables in a schema of their own. Nothing was written."
        )
