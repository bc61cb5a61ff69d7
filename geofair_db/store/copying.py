"""Copy a whole database into a new file, without what was deleted, or its labels into another store."""

import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import duckdb

from geofair_db.errors import StoreError
from geofair_db.store import ids, memory, opening, schema, self_references
from geofair_db.store.duckdb_version import IS_DUCKDB_1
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
}
if not IS_DUCKDB_1:
    OBJECTS["trigger"] = ("trigger_name", "sql, comment")
LABEL_TABLES = (
    "geofair_countries",
    "geofair_item_countries",
    "geofair_item_labels",
    "geofair_catalogue",
    "geofair_schemes",
    "geofair_country_groups",
    "geofair_items",
    "geofair_profiles",
    "geofair_groups",
    "geofair_own_targets",
)


def copy_labels(source: Store, target: Store, *user_tables: str) -> None:
    """Fill an empty store with the labels, targets and settings of another, and these tables about users."""
    id_columns: list[ids.IdColumn] = ["user_id", "item_id"] if user_tables else ["item_id"]
    with source.reading(), target.writing(create=True):
        for column in id_columns:
            if ids.is_text(source, column):
                ids.widen(target, column)
        rules = source.rows(f"select coproductions, min_relevant_rating from {source.ns}.geofair_settings")[0]
        target.execute(
            f"update {target.ns}.geofair_settings set coproductions = ?, min_relevant_rating = ?", rules
        )
        for table in (*LABEL_TABLES, *user_tables):
            target.insert(table, source.frame(f"select * from {source.ns}.{table}"))


def copy_database(store: Store, target: Path, *, must_keep: Iterable[str] = ()) -> None:
    """Write the database that holds the store to `target`, in its own storage version.

    Use it inside `store.session()`. The copy is refused if it lacks an object of a kind in `must_keep`.
    """
    copy = f"geofair_{uuid.uuid4().hex}"
    options = _attach_options(store)
    store.execute(f"attach {literal(str(target))} as {copy} (type duckdb, read_write, {options})")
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
    """Let DuckDB copy everything, unless there is a table whose rows it would fail on."""
    statement = f"copy from database {identifier(store.home.catalog)} to {copy}"
    references = self_references.find(store)
    # DuckDB 1 may copy a table before one that it refers to.
    if references or (IS_DUCKDB_1 and _has_foreign_keys(store)):
        store.execute(f"{statement} (schema)")
        self_references.copy_rows(store, copy, references)
    else:
        store.execute(statement)


def _has_foreign_keys(store: Store) -> bool:
    keys = "from duckdb_constraints() where database_name = ? and constraint_type = 'FOREIGN KEY'"
    return bool(store.rows(keys, [store.home.catalog]))


def _attach_options(store: Store) -> str:
    """Return the options that give a new file the storage version and block size of the store's."""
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
    options = f"storage_version {literal(version[0] if version else opening.STORAGE_VERSION)}"
    return f"{options}, block_size {block_size}" if block_size else options


def _check_kept(store: Store, copy: str, kind: str) -> None:
    """Refuse a copy that lacks an object. DuckDB leaves some out without a word, as 2.0 does triggers."""
    name, details = OBJECTS[kind]
    listing = "duckdb_indexes" if kind == "index" else f"duckdb_{kind}s"
    objects = f"select {name}, schema_name, {details} from {listing}() where database_name = ?"
    lost = store.rows(f"{objects} except {objects} order by 1", [store.home.catalog, copy])
    if lost:
        raise StoreError(f"DuckDB's copy of the file would lose or alter the {kind} {quoted(lost[0][0])}.")
