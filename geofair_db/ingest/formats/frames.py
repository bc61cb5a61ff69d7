"""Read the wanted columns of a frame or a DuckDB relation, block by block. Every parser ends here."""

import glob
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from geofair_db.ingest.columns.locating import Locations, locate_by_header, places_of
from geofair_db.ingest.request import ReadRequest
from geofair_db.store import memory
from geofair_db.store.sqltext import literal

BLOCK_ROWS = 2**20
# One row may hold a long list, so rows of lists or text are gathered in small steps, up to a size.
STEP_ROWS = 2**13
BLOCK_BYTES = 2**25


@dataclass(frozen=True)
class SourcePart:
    """One file or frame. Its blocks hold the picked columns, named c0, c1 and so on after their places."""

    label: str
    picks: Locations
    blocks: Iterable[pl.DataFrame]


def of_frame(frame: pl.LazyFrame, request: ReadRequest) -> SourcePart:
    """Return the part for a Polars frame."""
    schema = frame.collect_schema()
    names = schema.names()
    picks = locate_by_header(request, names, [[dtype] for dtype in schema.dtypes()])
    wanted = frame.select(pl.nth(places_of(picks))).rename({names[at]: f"c{at}" for at in places_of(picks)})
    return SourcePart(request.label, picks, in_blocks(wanted))


def of_relation(relation: duckdb.DuckDBPyRelation, request: ReadRequest) -> SourcePart:
    """Only the wanted columns reach Polars, which cannot take every type."""
    types = [
        pl.DataFrame(relation.project(f"#{number}").limit(0)).dtypes if str(kind).startswith("STRUCT") else []
        for number, kind in enumerate(relation.types, 1)
    ]
    picks = locate_by_header(request, relation.columns, types)
    wanted = ", ".join(f"#{at + 1} as c{at}" for at in places_of(picks))
    return SourcePart(request.label, picks, in_blocks(relation.project(wanted)))


def in_blocks(source: Any) -> Iterator[pl.DataFrame]:
    """Yield the rows of a LazyFrame or an Arrow stream in order, without holding them all."""
    frame = source if isinstance(source, pl.LazyFrame) else pl.scan_arrow_c_stream(source)
    narrow = all(dtype.is_numeric() for dtype in frame.collect_schema().dtypes())
    held, rows, size = [], 0, 0.0
    for step in frame.collect_batches(chunk_size=BLOCK_ROWS if narrow else min(BLOCK_ROWS, STEP_ROWS)):
        held.append(step)
        rows, size = rows + step.height, size + step.estimated_size()
        if rows >= BLOCK_ROWS or size >= BLOCK_BYTES:
            yield pl.concat(held, rechunk=False)
            held, rows, size = [], 0, 0
    if rows:
        yield pl.concat(held, rechunk=False)


def scratch(folder: Path | None = None) -> duckdb.DuckDBPyConnection:
    """Return a connection to an empty DuckDB of our own, so that no setting or failure reaches the user's.

    With a `folder`, it spills there past about a gigabyte. The connection ends with its last result:
    closing it would fail while Polars still reads ahead after a refusal.
    """
    # Starting a database takes longer than reading a small file, so those that need no folder share one.
    con = _start(str(folder)) if folder else _shared().cursor()
    return con.execute("set enable_progress_bar = false; set streaming_buffer_size = '32MiB'")


@cache
def _shared() -> duckdb.DuckDBPyConnection:
    return _start("")


def _start(folder: str) -> duckdb.DuckDBPyConnection:
    con = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            # One file must leave no trace for the next, not even by a fault in the parser.
            "enable_external_file_cache": False,
            "disable_database_invalidation": True,
            "temp_directory": folder,
            "scheduler_process_partial": True,
            # Hands text to Polars without a copy.
            "arrow_output_version": "1.4",
            "produce_arrow_string_view": True,
        }
    )
    limit = f"{memory.BASE_MEBIBYTES} + {memory.MEBIBYTES_PER_THREAD} * current_setting('threads')"
    return con.execute(f"set memory_limit = concat({limit}, 'MiB')")


def exact_path(file: Path) -> str:
    """Return SQL for this one file. DuckDB takes a path as a pattern, and would read a1.csv for a[1].csv."""
    return literal(glob.escape(str(file.resolve())))
