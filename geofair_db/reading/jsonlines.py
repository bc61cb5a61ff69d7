"""Read JSON Lines, or one JSON list of objects, keeping every value as it was written."""

import re
from collections.abc import Iterator

import polars as pl

from geofair_db.reading import scratch
from geofair_db.reading.decoding import Text
from geofair_db.reading.heading import HEAD_ROWS
from geofair_db.reading.request import Part, in_blocks
from geofair_db.store.sqltext import literal

START = re.compile(r'\s*((#|//|```).*\s+)?(\[\s*)?\{\s*"')


def part(text: Text, label: str) -> Part:
    """An object may leave out a key, but the first 100,000 must show each."""
    con, form = scratch.connect(), "array" if text.head.lstrip().startswith("[") else "unstructured"
    as_it_is = f"format = '{form}', compression = 'uncompressed', hive_partitioning = false"
    objects = f"read_json_objects({scratch.exact_path(text.file)}, {as_it_is})"
    seen = con.sql(f"select unnest(json_keys(json)) from (from {objects} limit 100000)")
    keys = pl.DataFrame(seen).to_series().unique(maintain_order=True).to_list()
    paths = [literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys]
    first = con.sql(
        f"select json_extract_string(json, [{', '.join(paths)}]) from {objects} limit {HEAD_ROWS}"
    )

    def read(places: list[int]) -> Iterator[pl.DataFrame]:
        cells = (
            f"select json_extract_string(json, [{', '.join(paths[at] for at in places)}]) as c from {objects}"
        )
        return in_blocks(
            con.sql(cells).project(", ".join(f"c[{n}] as c{at}" for n, at in enumerate(places, 1)))
        )

    return Part(label, keys, read, list(zip(*(row for (row,) in first.fetchall()), strict=True)))
