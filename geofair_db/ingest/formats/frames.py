"""Read the wanted columns of a frame or a DuckDB relation, block by block. Every parser ends here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import polars as pl

from geofair_db.ingest.columns.locating import Locations, locate_by_header
from geofair_db.ingest.request import ReadRequest
from geofair_db.store.sqltext import identifier

# A block ends at whichever of these it reaches first.
BLOCK_ROWS = 2**20
BLOCK_BYTES = 2**25
# One row may hold a long list, so a block of lists or text is gathered in batches of this many rows.
BATCH_ROWS = 2**13


@dataclass(frozen=True)
class SourcePart:
    """One file or frame. Its blocks hold the located columns, named c0, c1 and so on after their places."""

    label: str
    locations: Locations
    blocks: Iterable[pl.DataFrame]
    # Sentences for the user on how it was read.
    notes: Sequence[str] = ()
    # For a query's result: how many rows of its source equal a row of another file, if that was asked for.
    shared_rows: int = 0


def of_frame(frame: pl.LazyFrame, request: ReadRequest) -> SourcePart:
    """Return the part for a Polars frame."""
    schema = frame.collect_schema()
    names = schema.names()
    locations = locate_by_header(request, names, [[dtype] for dtype in schema.dtypes()])
    places = locations.places
    wanted = frame.select(pl.nth(places)).rename({names[place]: f"c{place}" for place in places})
    return SourcePart(request.label, locations, in_blocks(wanted))


def of_relation(relation: duckdb.DuckDBPyRelation, request: ReadRequest) -> SourcePart:
    """Return the part for a relation. Only the wanted columns reach Polars, which cannot take every type."""
    types = relation.types
    nested_types = [
        pl.DataFrame(relation.project(f"#{number}").limit(0)).dtypes if str(kind).startswith("STRUCT") else []
        for number, kind in enumerate(types, 1)
    ]
    locations = locate_by_header(request, relation.columns, nested_types)
    wanted = []
    for place in locations.places:
        column = f"#{place + 1}"
        if not request.every_column:  # A query may want to take JSON apart itself.
            column = json_as_values(column, types[place])
        wanted.append(f"{column} as c{place}")
    return SourcePart(request.label, locations, in_blocks(relation.project(", ".join(wanted))))


def json_as_values(column: str, kind: Any) -> str:
    """Return SQL for a column of this DuckDB type, in which each JSON value has become plain text.

    As it stands, the JSON string "a1" would reach Polars with its quotes.
    """
    if str(kind) == "JSON":
        return f"json_extract_string({column}, '$')"
    if "JSON" not in str(kind):
        return column
    if kind.id in ("list", "array"):
        _, entry_type = kind.children[0]
        return f"list_transform({column}, lambda entry: {json_as_values('entry', entry_type)})"
    if kind.id == "struct":
        fields = [
            f"{identifier(name)} := {json_as_values(f'({column}).{identifier(name)}', field_type)}"
            for name, field_type in kind.children
        ]
        return f"case when {column} is not null then struct_pack({', '.join(fields)}) end"
    return column


def in_blocks(source: Any) -> Iterator[pl.DataFrame]:
    """Yield the rows of a LazyFrame or an Arrow stream in order, without holding them all."""
    frame = source if isinstance(source, pl.LazyFrame) else pl.scan_arrow_c_stream(source)
    only_numbers = all(dtype.is_numeric() for dtype in frame.collect_schema().dtypes())
    batch_rows = BLOCK_ROWS if only_numbers else min(BLOCK_ROWS, BATCH_ROWS)
    batches = []
    rows = 0
    size = 0.0
    for batch in frame.collect_batches(chunk_size=batch_rows):
        batches.append(batch)
        rows += batch.height
        size += batch.estimated_size()
        if rows >= BLOCK_ROWS or size >= BLOCK_BYTES:
            yield pl.concat(batches, rechunk=False)
            batches = []
            rows = 0
            size = 0.0
    if rows:
        yield pl.concat(batches, rechunk=False)


def may_be_followed(block: pl.DataFrame) -> bool:
    """Say whether a block is so large that it may not be its part's last, though it has lost empty rows."""
    return block.height >= BLOCK_ROWS // 2 or block.estimated_size() >= BLOCK_BYTES
