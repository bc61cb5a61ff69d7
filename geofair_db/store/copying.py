"""Copy a whole database into a new file, without what was deleted, or its labels into another store."""

import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import get_args

import duckdb

from geofair_db.errors import StoreError
from geofair_db.store import ids, memory, opening, schema
from geofair_db.store.sqltext import identifier, literal
from geofair_db.store.store import Store
from geofair_db.text import quoted

# Each kind of object in DuckDB's catalog: the column of its name, and the columns that a copy must repeat.
OBJECTS = {
    "table": ("table_name", "sql, comment"),
    "view": ("view_name", "sql, comment"),
    "index": ("index_name", "sql, comment"),
    "sequence": ("sequence_name", "sql, comment"),
    "type": ("type_name", "labels, comment"),
    "function": ("function_name", "macro_definition, comment"),
    "trigger": ("trigger_name", "sql, comment"),
}
LABEL_TABLES = (
    *("countries", "item_countries", "item_labels", "catalogue", "schemes"),
    *("country_groups", "items", "profiles", "groups", "own_targets"),
)


def copy_labels(source: Store, target: Store, *more: str) -> None:
    """Fill an empty store with the labels and targets of another, and with these further tables."""
    with source.reading(), target.writing(create=True):
        for column in get_args(ids.IdColumn):
            if (more or column == "item_id") and ids.is_text(source, column):
                ids.widen(target, column)
        for table in (*(f"geofair_{name}" for name in LABEL_TABLES), *more):
            target.insert(table, source.frame(f"select * from {source.ns}.{table}"))


def copy_database(store: Store, target: Path, *, must_keep: Iterable[str] = ()) -> None:
    """Write the database that holds the store to `target`, in its own storage version.

    Use it inside `store.session()`. The copy is refused if it lacks an object of a kind in `must_keep`.
    """
    copy = f"geofair_{uuid.uuid4().hex}"
    store.execute(f"attach {literal(str(target))} as {copy} (type duckdb, read_write, {_layout(store)})")
    try:
        with memory.bounded(store), store.reading():
            if schema.in_memory(store.con, store.home):
                schema.bind_views(store.con, store.home)
            _copy(store, copy)
            for kind in must_keep:
                _check_kept(store, copy, kind)
        store.execute(f"checkpoint {copy}")
    finally:
        with suppress(duckdb.Error):
            store.execute(f"detach {copy}")


def _copy(store: Store, copy: str) -> None:
    """DuckDB's own copy fails on a foreign key to the same table, since it checks against earlier inserts."""
    catalog = store.home.catalog
    own_keys = store.rows(
        """
        select table_oid, constraint_column_names, referenced_column_names from duckdb_constraints()
        where database_name = ? and lower(referenced_table) = lower(table_name)
        """,
        [catalog],
    )
    store.execute(f"copy from database {identifier(catalog)} to {copy} {'(schema)' * bool(own_keys)}")
    # A table is made after those that it refers to, and so has a higher id.
    tables = """
        select table_oid, schema_name, table_name, list(column_name order by column_index)
        from duckdb_columns() semi join duckdb_tables() using (table_oid)
        where database_name = ? and not is_generated group by all order by table_oid
    """
    for oid, folder, table, columns in store.rows(tables, [catalog]) if own_keys else ():
        source, target = (".".join(map(identifier, (each, folder, table))) for each in (catalog, copy))
        listed = ", ".join(map(identifier, columns))
        insert = f"insert into {target} ({listed}) select {listed} from {source}"
        if keys := [key[1:] for key in own_keys if key[0] == oid]:
            _insert_parents_first(store, insert, source, target, keys)
        else:
            store.execute(insert)


def _insert_parents_first(
    store: Store, insert: str, source: str, target: str, keys: list[tuple[list[str], list[str]]]
) -> None:
    def has_parent(columns: list[str], referenced: list[str]) -> str:
        own = [f"child.{identifier(name)}" for name in columns]
        equal = " and ".join(
            f"parent.{identifier(name)} = {it}" for name, it in zip(referenced, own, strict=True)
        )
        return f"({' is null or '.join(own)} is null or exists (from {target} as parent where {equal}))"

    ready = " and ".join(has_parent(*key) for key in keys)
    waves, wave = "temp.main.geofair_waves", 0
    store.execute(f"create or replace temporary table {waves} (row_no bigint, wave integer)")
    while store.value(
        f"insert into {waves} select rowid, {wave} from {source} as child "
        f"where {ready} and rowid not in (select row_no from {waves})"
    ):
        store.execute(f"{insert} where rowid in (select row_no from {waves} where wave = {wave})")
        wave += 1
    if store.value(f"select count(*) - (select count(*) from {target}) from {source}"):
        raise StoreError(
            f"Rows of table {source} refer to themselves or in a circle, which DuckDB cannot write "
            "into a copy. Move that table to another file."
        )


def _layout(store: Store) -> str:
    tags, encrypted, block_size = store.rows(
        """
        select tags, encrypted, block_size
        from duckdb_databases() inner join pragma_database_size() using (database_name)
        where database_name = ?
        """,
        [store.home.catalog],
    )[0]
    if encrypted:
        raise StoreError("This database is encrypted, and its copy would not be.")
    version = re.match(r"v[\d.]+", tags.get("storage_version", ""))  # A database in memory has none.
    layout = f"storage_version {literal(version[0] if version else opening.STORAGE_VERSION)}"
    return f"{layout}, block_size {block_size}" if block_size else layout


def _check_kept(store: Store, copy: str, kind: str) -> None:
    """DuckDB leaves some things out of a copy without a word, as 2.0 does with triggers."""
    name, details = OBJECTS[kind]
    listing = "duckdb_indexes" if kind == "index" else f"duckdb_{kind}s"
    held = f"select {name}, schema_name, {details} from {listing}() where database_name = ?"
    if lost := store.rows(f"{held} except {held} order by 1", [store.home.catalog, copy]):
        raise StoreError(f"DuckDB's copy of the file would lose or alter the {kind} {quoted(lost[0][0])}.")
