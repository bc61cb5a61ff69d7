"""Read JSON Lines, or one JSON list of objects. Ids stay as they were written."""

import json
import re
from dataclasses import replace
from typing import Any

import duckdb
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.locating import locate_by_header
from geofair_db.ingest.formats.decoding import TextFile
from geofair_db.ingest.formats.frames import SourcePart, in_blocks
from geofair_db.ingest.formats.heading import HEAD_ROWS
from geofair_db.ingest.formats.scratch import exact_path, scratch_connection
from geofair_db.ingest.recipes import query_option
from geofair_db.ingest.request import ReadRequest
from geofair_db.store.sqltext import identifier, literal
from geofair_db.text import quoted

START = re.compile(
    r"""
    \s*
    ((\#|//|```).*\s+)?   # Perhaps a comment or a Markdown fence, so that we can name it in a refusal.
    (\[\s*)?              # Perhaps the start of a list,
    \{\s*"                # and then that of an object.
    """,
    re.VERBOSE,
)
# The keys of the first so many objects set the order of the columns. Any others follow by name.
ORDERING_OBJECTS = 10_000
# The first entries of a list stand for the rest.
SAMPLED_ENTRIES = 10
# An object with more keys is keyed by ids. A query gets it as JSON text, and not with a field for each id.
MAX_FIELDS = 200
MAX_FIELDS_IN_ALL = 2000


def part(text: TextFile, request: ReadRequest) -> SourcePart:
    """Return the part for a JSON file, whose columns are the keys of its objects."""
    con = scratch_connection()
    file = _reader_arguments(text, request.label)
    if request.every_column:
        type_by_key = _types_in_whole_file(con, file)
        keys = list(type_by_key)
        locations = locate_by_header(request, keys)
    else:
        keys = _keys(con, file)
        objects = _first_objects(con, file, text) if request.takes_lists else []
        samples = [[each.get(key) for each in objects] for key in keys]
        try:
            locations = locate_by_header(request, keys, samples)
        except InputError:
            _refuse_lists_by_user(objects, request.label)
            raise
        # DuckDB cannot read a key that is empty, or that differs from another only in case.
        readable = [column for column in locations.inspected if column.name == column.header]
        locations = replace(locations, inspected=readable)
        # A column that is only inspected comes as text, so that its shape cannot fail the load.
        type_by_key = {keys[place]: "varchar" for place in locations.places}
        for location in locations.roles.values():
            type_by_key |= {keys[place]: _sql_type(samples[place]) for place in location.places}
    types = ", ".join(f"{literal(key)}: {literal(kind)}" for key, kind in type_by_key.items())
    rows = con.sql(f"from read_json({file}, records = true, columns = {{{types}}})")
    renamed = ", ".join(f"#{number} as c{place}" for number, place in enumerate(locations.places, 1))
    return SourcePart(request.label, locations, in_blocks(rows.project(renamed)))


def _reader_arguments(text: TextFile, label: str) -> str:
    """Return the file and its options, as DuckDB's JSON readers take them."""
    head = text.head.strip()
    if not head.startswith(("[", "{")):
        first_line = head.partition("\n")[0]
        raise InputError(f"{label} has {quoted(first_line)} above its JSON. Keep only the objects.")
    # Only a file with an object to each line can be parsed on every thread.
    object_per_line = all(line.endswith("}") for line in head.split("\n"))
    form = "auto" if object_per_line or head.startswith("[") else "unstructured"
    return (
        f"{exact_path(text.file)}, format = '{form}', compression = 'uncompressed', hive_partitioning = false"
    )


def _keys(con: duckdb.DuckDBPyConnection, file: str) -> list[str]:
    """Return the keys of all objects. One that only a few late objects have, such as `error`, counts too."""
    keys = f"select json_keys(json) as keys from read_json_objects({file})"
    early = pl.DataFrame(con.sql(f"select unnest(keys) from ({keys} limit {ORDERING_OBJECTS})")).to_series()
    anywhere = con.sql(f"select distinct key from (select unnest(keys) as key from ({keys})) order by key")
    return pl.concat([early, pl.DataFrame(anywhere).to_series()]).unique(maintain_order=True).to_list()


def _first_objects(con: duckdb.DuckDBPyConnection, file: str, text: TextFile) -> list[dict[str, Any]]:
    # An object may hold a long list, so the sample has no more objects than start in the head.
    count = min(HEAD_ROWS, text.head.count("{"))
    lines = con.sql(f"select json(json) from read_json_objects({file}) limit {count}").fetchall()
    values = [json.loads(line, parse_int=str) for (line,) in lines]
    return [value for value in values if isinstance(value, dict)]


def _refuse_lists_by_user(objects: list[dict[str, Any]], label: str) -> None:
    """Name the layout in which ranx and pytrec_eval keep a run: one object, with a key for each user."""
    if len(objects) != 1:
        return
    lists = list(objects[0].values())
    # Not json_each, which copies the whole object into each of its rows.
    users = "(select unnest(map_entries(to_json(source)::map(text, text))) as u from source)"
    if all(isinstance(each, dict) and all(map(_is_number, each.values())) for each in lists):
        contents = "each item's score"
        query = (
            "select user_id, i.key as item_id, i.value::double as score from (select u.key as user_id, "
            f"unnest(map_entries(u.value::json::map(text, text))) as i from {users}) order by score desc"
        )
    elif all(isinstance(each, list) and all(isinstance(item, str) for item in each) for each in lists):
        contents = "a list of items"
        query = f"select u.key as user_id, u.value as item_id from {users}"
    else:
        return
    raise InputError(
        f"{label} is one JSON object, and seems to have a key for each user, with {contents}. Give each "
        f"user rows of their own with {query_option(query)}."
    )


def _is_number(value: Any) -> bool:
    """Integers were parsed as text, to keep their digits."""
    return isinstance(value, float) or (isinstance(value, str) and value.lstrip("-").isdecimal())


def _types_in_whole_file(con: duckdb.DuckDBPyConnection, file: str) -> dict[str, str]:
    """Return the type of each key for a query, which must see a field however late it first appears."""
    objects = f"read_json_objects({file}) where json_type(json) = 'OBJECT'"
    ((structure,),) = con.sql(f"select json_group_structure(json) from {objects}").fetchall()
    # DuckDB describes all objects as one, with the name of a type in the place of each value.
    example = {key: value for key, value in json.loads(structure).items() if key}
    field_count = sum(len(value) if isinstance(value, dict) else 1 for value in example.values())
    if len(example) > MAX_FIELDS or field_count > MAX_FIELDS_IN_ALL:
        return dict.fromkeys(example, "varchar")
    return {key: _sql_type([value]) for key, value in example.items()}


def _sql_type(values: list[Any], *, in_list: bool = False) -> str:
    """Return the shape of these values in SQL, with text at its ends.

    Only floats in a list stay floats: those are scores, and DuckDB parses them faster than it prints them.

    >>> _sql_type([{"items": ["11"], "scores": [0.5]}])
    'struct("items" varchar[], "scores" double[])'
    """
    values = [value for value in values if value is not None]
    kinds = {type(value) for value in values}
    if kinds == {list}:
        entries = [entry for value in values for entry in value[:SAMPLED_ENTRIES]]
        return _sql_type(entries, in_list=True) + "[]"
    if kinds == {dict}:
        keys = dict.fromkeys(key for value in values for key in value if key)
        if not keys or (len(keys) > MAX_FIELDS and not in_list):
            return "varchar"
        fields = [
            f"{identifier(key)} {_sql_type([value.get(key) for value in values], in_list=in_list)}"
            for key in keys
        ]
        return f"struct({', '.join(fields)})"
    return "double" if in_list and kinds == {float} else "varchar"
