"""Read JSON Lines, or one JSON list of objects. Ids stay as they were written."""

import json
import re
from typing import Any

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.locating import locate_by_header, places_of
from geofair_db.ingest.formats.decoding import TextFile
from geofair_db.ingest.formats.frames import SourcePart, exact_path, in_blocks, scratch
from geofair_db.ingest.formats.heading import HEAD_ROWS
from geofair_db.ingest.request import ReadRequest
from geofair_db.store.sqltext import identifier, literal
from geofair_db.text import quoted

START = re.compile(r'\s*((#|//|```).*\s+)?(\[\s*)?\{\s*"')


def part(text: TextFile, request: ReadRequest) -> SourcePart:
    """An object may leave out a key, but the first 100,000 must show each."""
    if not (start := text.head.lstrip()).startswith(("[", "{")):
        above = quoted(start.partition("\n")[0])
        raise InputError(f"{request.label} has {above} above its JSON. Keep only the objects.")
    # Only a file with an object to each line can be parsed on every thread.
    by_line = all(line.endswith("}") for line in start.rstrip().split("\n"))
    con, form = scratch(), "auto" if by_line or start[0] == "[" else "unstructured"
    file = (
        f"{exact_path(text.file)}, format = '{form}', compression = 'uncompressed', hive_partitioning = false"
    )
    seen = con.sql(f"select unnest(json_keys(json)) from (from read_json_objects({file}) limit 100000)")
    keys = pl.DataFrame(seen).to_series().unique(maintain_order=True).to_list()
    # An object may hold a long list, so the sample is of those that start in the head.
    count = min(HEAD_ROWS, text.head.count("{")) if request.takes_lists else 0
    head = con.sql(f"select json(json) from read_json_objects({file}) limit {count}").fetchall()
    first = [json.loads(line, parse_int=str) for (line,) in head]
    samples = [[each.get(key) for each in first if isinstance(each, dict)] for key in keys]
    picks = locate_by_header(request, keys, samples)
    types = ", ".join(f"{literal(keys[at])}: {literal(_type(samples[at]))}" for at in places_of(picks))
    rows = con.sql(f"from read_json({file}, records = true, columns = {{{types}}})")
    names = ", ".join(f"#{number} as c{at}" for number, at in enumerate(places_of(picks), 1))
    return SourcePart(request.label, picks, in_blocks(rows.project(names)))


def _type(values: list[Any], *, listed: bool = False) -> str:
    """Return the shape of these values in SQL, with text at its ends. Only floats in a list stay floats."""
    values = [value for value in values if value is not None]
    kinds = set(map(type, values))
    if kinds == {list}:
        return _type([entry for value in values for entry in value[:10]], listed=True) + "[]"
    if kinds == {dict} and (keys := dict.fromkeys(key for value in values for key in value if key)):
        fields = {key: _type([value.get(key) for value in values], listed=listed) for key in keys}
        return f"struct({', '.join(f'{identifier(key)} {kind}' for key, kind in fields.items())})"
    return "double" if listed and kinds == {float} else "varchar"
