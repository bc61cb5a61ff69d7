"""Create our tables and views, and tell ours from the user's."""

from collections.abc import Collection
from dataclasses import dataclass

import duckdb

from geofair_db.errors import StoreError
from geofair_db.store.duckdb_version import IS_DUCKDB_1
from geofair_db.store.sqltext import heading, identifier, in_dependency_order, literal, sources, statements
from geofair_db.text import printable, quoted

# A format is released once tests/formats has a file of it, and may change until then.
FORMAT_VERSION = 3
# The comment of each table and view of ours starts with this.
MARK = "[geofair_db] "
# The first column of each public table or view. It is cached, since to look it up binds a view.
_FIRST_COLUMNS: dict[str, str] = {}
_OWN_SCHEMA = "Pass --schema to keep geofair_db's tables in a schema of their own."


@dataclass(frozen=True)
class Namespace:
    """The catalog and schema that hold our objects. As text, it is their quoted prefix."""

    catalog: str
    schema: str

    def __str__(self) -> str:
        return f"{identifier(self.catalog)}.{identifier(self.schema)}"


TEMPORARY = Namespace("temp", "main")


def version(con: duckdb.DuckDBPyConnection, ns: Namespace) -> int | None:
    """Return the format of the schema's store, or None if it holds none. A newer one is refused.

    Ask first outside a transaction, which the failed query would abort.
    """
    try:
        (found,) = con.execute(f"select max(format_version) from {ns}.geofair_settings").fetchall()[0]
    except (duckdb.CatalogException, duckdb.BinderException):
        return None
    if found not in range(1, FORMAT_VERSION + 1):
        raise StoreError(
            f"This database has format version {printable(found)}, and this geofair_db reads up to version "
            f"{FORMAT_VERSION}. Upgrade geofair_db. The file was not touched."
        )
    return found


def create(con: duckdb.DuckDBPyConnection, ns: Namespace) -> None:
    """Create an empty store."""
    refuse_foreign(con, ns, list(statements("schema", "views")), _OWN_SCHEMA)
    con.execute(f"create schema if not exists {ns}")
    for name in statements("schema"):
        create_table(con, ns, name)
    con.execute(f"insert into {ns}.geofair_settings (format_version) values ({FORMAT_VERSION})")
    create_views(con, ns)


def create_table(
    con: duckdb.DuckDBPyConnection,
    ns: Namespace,
    name: str,
    *,
    text_ids: Collection[str] = (),
    under: str = "",
) -> None:
    """Create one table of sql/schema, with text for these columns of ids, and perhaps under another name."""
    statement = statements("schema")[name]
    for column in text_ids:
        statement = statement.replace(f" {column} bigint", f" {column} varchar")
    table = f"{ns}.{under or name}"
    con.execute(statement.replace(f"create table {name}", f"create {_kind(ns, 'table')} {table}"))
    con.execute(f"comment on table {table} is {literal(MARK + heading(statement))}")


def create_views(con: duckdb.DuckDBPyConnection, ns: Namespace) -> None:
    """Create every view, or create it again so that it takes up new column types."""
    views = statements("views")
    refuse_foreign(con, ns, list(views), _OWN_SCHEMA)
    for name in in_dependency_order(views, views):
        create_view(con, ns, name, views[name])
    if not in_memory(con, ns):
        bind_views(con, ns)


def bind_views(con: duckdb.DuckDBPyConnection, ns: Namespace) -> None:
    """Give the views their column types, without which DuckDB 1.4 cannot read them from a file.

    This is most of the time that a new store takes, so a store in memory binds a view only when it is read.
    Without that, a call that stores nothing would take about 1.5 times as long.
    """
    views = statements("views")
    read_by_others = {name for select in views.values() for name in sources(select)}
    for name in views.keys() - read_by_others:  # To bind a view binds those that it reads.
        con.sql(f"from {ns}.{name}")


def in_memory(con: duckdb.DuckDBPyConnection, ns: Namespace) -> bool:
    """Say whether the catalog has no file."""
    query = "select path is null from duckdb_databases() where database_name = ?"
    return con.execute(query, [ns.catalog]).fetchall() == [(True,)]


def create_view(con: duckdb.DuckDBPyConnection, ns: Namespace, name: str, select: str) -> None:
    """Create one view, marked as ours, and leave it for `bind_views` or its first reader to bind."""
    options = "" if IS_DUCKDB_1 else "with (defer_binding)"  # DuckDB 1 binds every view at once.
    view = f"{_kind(ns, 'view')} {ns}.{name} {options}"
    con.execute(f"create or replace {view} as\n{_guarded(con, ns, select)}")
    con.execute(f"comment on view {ns}.{name} is {literal(MARK + heading(select))}")


def _guarded(con: duckdb.DuckDBPyConnection, ns: Namespace, select: str) -> str:
    """Make a view fail while a temporary object of the user's hides one that it reads, such as `ratings`.

    DuckDB looks among temporary objects first, so the view would silently read the wrong rows. It cannot name
    its catalog instead, because that name changes when the file is renamed or attached under an alias.
    """
    if ns == TEMPORARY:
        return select
    public = [name for name in statements("schema", "views") if not name.startswith("geofair_")]
    read = sources(select)
    guards = [_guard(con, ns, name) for name in sorted(public) if name in read]
    return f"select * from (\n{select}\n) {' '.join(guards)}" if guards else select


def _guard(con: duckdb.DuckDBPyConnection, ns: Namespace, name: str) -> str:
    """Return a join that changes nothing, but fails to bind if `name` is a temporary object.

    It selects the path "temp".main.NAME.COLUMN."advice". If NAME is temporary, DuckDB takes the first four
    parts for its column, which has no field "advice", and quotes the advice in its error. Otherwise the path
    leads into a nested struct that we supply as "temp". The join has no rows, and is optimised away.
    """
    if name not in _FIRST_COLUMNS:
        _FIRST_COLUMNS[name] = con.sql(f"from {ns}.{name}").columns[0]
    advice = f"geofair_db: rename your temporary table or frame {name}"
    fields = ["main", name, _FIRST_COLUMNS[name], advice]
    struct = "1"
    for field in reversed(fields):
        struct = f"{{{literal(field)}: {struct}}}"
    path = ".".join(map(identifier, ["temp", *fields]))
    return f'anti join (select {path} from {name}, (select {struct} as "temp") where false) on true'


def text_ids(con: duckdb.DuckDBPyConnection, ns: Namespace, table: str = "geofair_top") -> list[str]:
    """Return the table's columns of ids that are VARCHAR rather than BIGINT. All tables agree on that."""
    ids = con.sql(f"select columns('_id$') from {ns}.{table}")
    return [column for column, kind in zip(ids.columns, ids.types, strict=True) if str(kind) == "VARCHAR"]


def ours(con: duckdb.DuckDBPyConnection, ns: Namespace, kind: str) -> list[str]:
    """Return the names of the tables, or of the views, that we made in this schema."""
    return [name for name, marked in _objects(con, ns, kind) if marked]


def foreign(con: duckdb.DuckDBPyConnection, ns: Namespace, names: list[str]) -> list[str]:
    """Return the user's tables and views that have one of these names."""
    objects = _objects(con, ns, "table") + _objects(con, ns, "view")
    return [name for name, marked in objects if not marked and name.lower() in names]


def refuse_foreign(con: duckdb.DuckDBPyConnection, ns: Namespace, names: list[str], way_out: str) -> None:
    """Refuse to go on if a table or view of the user's has one of these names."""
    if taken := foreign(con, ns, names):
        raise StoreError(
            f"Schema {quoted(ns.schema)} already has a table or view {quoted(min(taken))} that is not ours. "
            f"{way_out}"
        )


def _objects(con: duckdb.DuckDBPyConnection, ns: Namespace, kind: str) -> list[tuple[str, bool]]:
    """Return the name of each table or view in the schema, and whether it has our mark."""
    return con.execute(
        f"""
        select {kind}_name, starts_with(coalesce(comment, ''), ?) from duckdb_{kind}s()
        where database_name = ? and lower(schema_name) = lower(?)
        """,
        [MARK, ns.catalog, ns.schema],
    ).fetchall()


def _kind(ns: Namespace, kind: str) -> str:
    return f"temporary {kind}" if ns == TEMPORARY else kind
