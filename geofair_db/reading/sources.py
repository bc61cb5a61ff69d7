"""Tell the kinds of source apart, and hand each to its reader."""

import os
import sys
from collections.abc import Generator
from typing import Any

import duckdb
import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading import paths, postgres, scratch
from geofair_db.reading.options import ReadOptions, Source
from geofair_db.reading.request import Part, Request, frame_part, in_blocks
from geofair_db.store import postgres_session
from geofair_db.store.store import Store
from geofair_db.text import printable, quoted


def label(source: Source | None, options: ReadOptions) -> str:
    """Return the name by which messages and stored options know the source. It must hold no secret."""
    if isinstance(source, str | os.PathLike):
        if "://" in str(source):
            # The rest of a URL may hold a password or a token.
            return str(source).partition("://")[0] + "://..."
        return os.fspath(source)
    return str(options.get("table")) if source is None else type(source).__name__


def parts(store: Store, source: Source | None, request: Request) -> Generator[Part]:
    """Yield each file or frame of the source. A part must be read before the next is asked for."""
    if postgres_session.is_url(source):
        yield from postgres.parts(str(source), request)
        return
    if request.options.get("query") is not None:
        raise InputError("--query goes with a URL that starts with postgresql://.")
    table = request.options.get("table")
    if postgres_session.is_url(table):
        raise InputError("Give the URL as the source, and the name of its table with --table.")
    if (source is None) == (table is None):
        raise InputError("Give one source: a file, or the name of a table in this database with --table.")
    if table is not None:
        yield _relation_part(_own_table(store, table), request.label)
    elif isinstance(source, str | os.PathLike):
        if "://" in str(source):
            raise InputError(f"{request.label} is a URL. Download the file, and give its path.")
        yield from paths.parts(os.fspath(source), request)
    elif isinstance(source, pl.DataFrame | pl.LazyFrame):
        yield frame_part(source.lazy(), request.label)
    elif isinstance(source, duckdb.DuckDBPyRelation):
        yield _relation_part(source, request.label)
    elif "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        yield _relation_part(_from_pandas(source), request.label)
    elif hasattr(source, "__arrow_c_stream__") and not hasattr(type(source), "to_frame"):  # Not a Series.
        yield frame_part(pl.scan_arrow_c_stream(source), request.label)
    else:
        raise InputError(
            f"A {type(source).__name__} is not a source. Pass a path, a data frame or a DuckDB relation."
        )


def _relation_part(relation: duckdb.DuckDBPyRelation, label: str) -> Part:
    """Only the wanted columns reach Polars, which cannot take every type."""
    types = [
        pl.DataFrame(relation.project(f"#{number}").limit(0)).dtypes if str(kind).startswith("STRUCT") else []
        for number, kind in enumerate(relation.types, 1)
    ]
    return Part(
        label,
        relation.columns,
        lambda places: in_blocks(relation.project(", ".join(f"#{at + 1} as c{at}" for at in places))),
        types,
    )


def _from_pandas(frame: Any) -> duckdb.DuckDBPyRelation:
    """pandas' own Arrow export needs pyarrow, and DuckDB's reading of it does not."""
    # A column of objects is typed from a sample, outside which "007" would become 7.
    con = scratch.connect().execute(f"set pandas_analyze_sample = {len(frame) + 1}")
    indexed = any(name is not None and name not in frame.columns for name in frame.index.names)
    return con.from_df(frame.reset_index() if indexed else frame)


def _own_table(store: Store, name: str) -> duckdb.DuckDBPyRelation:
    try:
        return store.con.table(name)
    except duckdb.Error as error:
        reason = printable(str(error).partition("\n")[0])
        raise InputError(f"Cannot read a table or view {quoted(name)} in this database: {reason}") from error
