"""Read a table or a query from PostgreSQL, through ADBC."""

from collections.abc import Generator
from dataclasses import replace
from typing import Any

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.locating import locate_by_header
from geofair_db.ingest.formats.frames import SourcePart, in_blocks
from geofair_db.ingest.request import ReadRequest
from geofair_db.store.postgres_session import frame, session
from geofair_db.store.sqltext import table_name
from geofair_db.text import quoted

# The names of a source's columns, repeats included. The left join makes one row of nulls and reads none.
COLUMN_NAMES = """
select json_object_keys(to_json(blank.*)) from (
    select given.* from (select) as one left join (select * from {source} as given limit 0) as given on true
) as blank
"""


def parts(url: str, request: ReadRequest) -> Generator[SourcePart]:
    """Yield the wanted columns of a table or a query, read in a transaction that cannot write."""
    table = request.options.get("table")
    query = request.options.get("query")
    if (table is None) == (query is None):
        raise InputError("With a URL, name one thing to read: --table NAME or --query SELECT.")
    if query is None:
        source = table_name(str(table), bare_case="lower")
        label = f"table {quoted(table)}"
    else:
        source = f"(\n{query.strip().rstrip(';')}\n)"
        label = "the query"
    with session(url, f"read {label}") as cursor:
        cursor.execute("set transaction read only")
        names = frame(cursor, COLUMN_NAMES.format(source=source)).to_series().to_list()
        locations = locate_by_header(replace(request, label=label), names)
        # Columns go by their place, since a query may give two of them one name.
        aliases = ", ".join(f"c{place}" for place in range(len(names)))
        source += f" as given ({aliases})"
        wanted = ", ".join(f"c{place}" for place in locations.places)
        types = frame(cursor, f"select {wanted} from {source} limit 0").schema
        columns = [name if _driver_knows(dtype) else f"{name}::text" for name, dtype in types.items()]
        cursor.execute(f"select {', '.join(columns)} from {source}")
        yield SourcePart(label, locations, in_blocks(cursor.fetch_arrow()))


def _driver_knows(dtype: Any) -> bool:
    """The driver hands over a type that it does not know, such as uuid, as bytes."""
    if dtype == pl.List:
        dtype = dtype.inner
    return dtype.is_numeric() or dtype.is_temporal() or dtype == pl.String
