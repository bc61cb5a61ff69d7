"""Tell the kinds of source apart, and hand each to its reader."""

import os
import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import duckdb
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import folders, querying
from geofair_db.ingest.formats import files, frames, postgres
from geofair_db.ingest.formats.frames import SourcePart
from geofair_db.ingest.formats.scratch import scratch_connection
from geofair_db.ingest.request import ReadOptions, ReadRequest, Source
from geofair_db.store import postgres_session
from geofair_db.store.store import Store
from geofair_db.text import printable, quoted

EVERY_ROW = 2**40


def label(source: Source | None, options: ReadOptions) -> str:
    """Return the name by which messages and stored options know the source. It must hold no secret."""
    if source is None:
        return str(options.get("table"))
    if not isinstance(source, str | os.PathLike):
        return type(source).__name__
    if "://" in str(source):
        # The rest of a URL may hold a password or a token.
        return str(source).partition("://")[0] + "://..."
    return os.fspath(source)


def parts(store: Store, source: Source | None, request: ReadRequest) -> Generator[SourcePart]:
    """Yield each file or frame of the source. A part must be read before the next is asked for."""
    if postgres_session.is_url(source):
        yield from postgres.parts(str(source), request)
        return
    query = request.options.get("query")
    if query is None:
        yield from _local_parts(store, source, request)
        return
    with closing(_local_parts(store, source, querying.request_for_source(request))) as source_parts:
        yield from querying.result_of(query, source_parts, request)


def _local_parts(store: Store, source: Source | None, request: ReadRequest) -> Generator[SourcePart]:
    table = request.options.get("table")
    if postgres_session.is_url(table):
        raise InputError("Give the URL as the source, and the name of its table with --table.")
    if (source is None) == (table is None):
        raise InputError("Give one source: a file, or the name of a table in this database with --table.")
    if table is not None:
        yield frames.of_relation(_own_table(store, table), request)
    elif isinstance(source, str | os.PathLike):
        yield from _file_parts(os.fspath(source), request)
    else:
        yield _frame_part(source, request)


def _file_parts(path: str, request: ReadRequest) -> Iterator[SourcePart]:
    if "://" in path:
        raise InputError(f"{request.label} is a URL. Download the file, and give its path.")
    root, found = folders.files_at(path, request.label)
    for file in found:
        file_request = replace(
            request,
            label=request.label if file == root else quoted(file),
            folder_columns=folders.columns_in_path(file.relative_to(root)),
        )
        yield from files.parts(file, file_request)


def _frame_part(source: Any, request: ReadRequest) -> SourcePart:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return frames.of_frame(source.lazy(), request)
    if isinstance(source, duckdb.DuckDBPyRelation):
        return frames.of_relation(source, request)
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        return frames.of_relation(_from_pandas(source), request)
    is_series = hasattr(type(source), "to_frame")
    if hasattr(source, "__arrow_c_stream__") and not is_series:
        return frames.of_frame(pl.scan_arrow_c_stream(source), request)
    raise InputError(
        f"A {type(source).__name__} is not a source. Pass a path, a data frame or a DuckDB relation."
    )


def _from_pandas(frame: Any) -> duckdb.DuckDBPyRelation:
    """Read a pandas frame through DuckDB, since pandas' own Arrow export needs pyarrow."""
    # A column of objects is typed from a sample, outside which "007" would become 7.
    con = scratch_connection().execute(f"set pandas_analyze_sample = {EVERY_ROW}")
    index_has_columns = any(name is not None and name not in frame.columns for name in frame.index.names)
    return con.from_df(frame.reset_index() if index_has_columns else frame)


def _own_table(store: Store, name: str) -> duckdb.DuckDBPyRelation:
    try:
        return store.con.table(name)
    except (duckdb.Error, InputError) as error:
        reason = printable(str(error).partition("\n")[0])
        raise InputError(f"Cannot read a table or view {quoted(name)} in this database: {reason}") from error
