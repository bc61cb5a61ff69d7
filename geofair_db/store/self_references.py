"""Copy a database in which a table of the user's has a foreign key to itself.

DuckDB checks such a key against the rows of earlier inserts only, so `COPY FROM DATABASE` fails on the
table (duckdb/duckdb#7168). It cannot export the table either, or add the key once the rows are in. We
therefore copy the rows ourselves, a generation at a time: first those without a parent, then their children.
"""

from dataclasses import dataclass

from geofair_db.errors import StoreError
from geofair_db.store.duckdb_version import IS_DUCKDB_1
from geofair_db.store.sqltext import identifier, literal
from geofair_db.store.store import Store

_GENERATIONS = "temp.main.geofair_generations"


@dataclass(frozen=True)
class SelfReference:
    """A foreign key whose `columns` refer to the `parent_columns` of the same table."""

    table_oid: int
    columns: list[str]
    parent_columns: list[str]


def find(store: Store) -> list[SelfReference]:
    """Return the keys of this kind in the database that holds the store."""
    rows = store.rows(
        """
        select table_oid, constraint_column_names, referenced_column_names from duckdb_constraints()
        where database_name = ? and lower(referenced_table) = lower(table_name)
        """,
        [store.home.catalog],
    )
    return [SelfReference(*row) for row in rows]


def copy_rows(store: Store, copy: str, references: list[SelfReference]) -> None:
    """Fill every table of the attached database `copy`, which has them already, from the store's database."""
    is_stored = "true" if IS_DUCKDB_1 else "not is_generated"
    # A table is made after those that it refers to, and so has a higher id.
    tables = store.rows(
        f"""
        select table_oid, schema_name, table_name, list(column_name order by column_index)
        from duckdb_columns() semi join duckdb_tables() using (table_oid)
        where database_name = ? and {is_stored} group by all order by table_oid
        """,
        [store.home.catalog],
    )
    for oid, schema, table, columns in tables:
        name = f"{identifier(schema)}.{identifier(table)}"
        source = f"{identifier(store.home.catalog)}.{name}"
        target = f"{identifier(copy)}.{name}"
        listed = ", ".join(map(identifier, _stored_columns(store, source) if IS_DUCKDB_1 else columns))
        if not listed:
            continue
        insert = f"insert into {target} ({listed}) select {listed} from {source}"
        keys = [reference for reference in references if reference.table_oid == oid]
        if keys:
            _insert_parents_first(store, insert, source, target, keys)
        else:
            store.execute(insert)


def _stored_columns(store: Store, table: str) -> list[str]:
    """Return the columns that are not generated, or none for an empty table. DuckDB 1 does not mark them."""
    rows = store.rows(f"select distinct column_name from pragma_storage_info({literal(table)})")
    return [column for (column,) in rows]


def _insert_parents_first(
    store: Store, insert: str, source: str, target: str, keys: list[SelfReference]
) -> None:
    """Run `insert` for the rows whose parents are all in `target`, again and again until there are none."""
    is_ready = " and ".join(_parent_is_copied(key, target) for key in keys)
    store.execute(f"create or replace temporary table {_GENERATIONS} (row_no bigint, generation integer)")
    generation = 0
    while store.value(
        f"insert into {_GENERATIONS} select rowid, {generation} from {source} as child "
        f"where {is_ready} and rowid not in (select row_no from {_GENERATIONS})"
    ):
        rows = f"select row_no from {_GENERATIONS} where generation = {generation}"
        store.execute(f"{insert} where rowid in ({rows})")
        generation += 1
    if store.value(f"select count(*) - (select count(*) from {target}) from {source}"):
        raise StoreError(
            f"Rows of table {source} refer to themselves or in a circle, which DuckDB cannot write "
            "into a copy. Move that table to another file."
        )


def _parent_is_copied(key: SelfReference, target: str) -> str:
    """Return the condition that the row `child` has no parent under this key, or has it in `target`."""
    has_no_parent = " or ".join(f"child.{identifier(column)} is null" for column in key.columns)
    is_parent = " and ".join(
        f"parent.{identifier(parent_column)} = child.{identifier(column)}"
        for column, parent_column in zip(key.columns, key.parent_columns, strict=True)
    )
    return f"({has_no_parent} or exists (from {target} as parent where {is_parent}))"
