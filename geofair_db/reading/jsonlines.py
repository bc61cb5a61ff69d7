"""Read JSON Lines, or one JSON list of objects, keeping every value as it was written."""

import re
from collections.abc import Iterator

import polars as pl

from geofair_db.reading.decoding import Text
from geofair_db.reading.heading import HEAD_ROWS
from geofair_db.reading.picking import pick_columns
from geofair_db.reading.request import Part, Request, in_blocks
from geofair_db.reading.scratch import exact_path, parser
from geofair_db.store.sqltext import literal


def is_json(head: str) -> bool:
    """Say whether the text starts with an object, or with a list of them."""
    return bool(re.match(r'\s*((#|//|```).*\s+)?(\[\s*)?\{\s*"', head))


def parts(text: Text, request: Request) -> Iterator[Part]:
    """Yield the file's one part. An object may leave out a key, but the first 100,000 must show each."""
    form = "array" if text.head.lstrip().startswith("[") else "unstructured"
    file = exact_path(text.file)
    as_it_is = "compression = 'uncompressed', hive_partitioning = false"
    objects = f"read_json_objects({file}, format = '{form}', {as_it_is})"
    with parser() as con:
        shapes = con.sql(f"select json_keys(json) as keys from {objects} limit 100000")
        seen = pl.DataFrame(shapes)["keys"].explode(empty_as_null=False).drop_nulls()
        keys = seen.unique(maintain_order=True).to_list()
        first = con.sql(f"select {_cells(keys)} from {objects} limit {HEAD_ROWS}").fetchall() if keys else []
        picks = pick_columns(request, keys, dict(enumerate(zip(*(row for (row,) in first), strict=True))))
        columns = ", ".join(f'cells[{number}] as "{key}"' for number, key in enumerate(picks, 1))
        cells = f"select {_cells([keys[pick.place] for pick in picks.values()])} as cells from {objects}"
        yield Part(
            request.label,
            picks,
            in_blocks(pl.scan_arrow_c_stream(con.sql(f"select {columns} from ({cells})"))),
        )


def _cells(keys: list[str]) -> str:
    pointers = [literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys]
    return f"json_extract_string(json, [{', '.join(pointers)}])"
