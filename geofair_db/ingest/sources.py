"""Tell the kinds of source apart, and find the files behind a path, a folder or a pattern."""

import glob
import os
import re
import sys
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.formats import files, frames, postgres
from geofair_db.ingest.formats.frames import SourcePart
from geofair_db.ingest.request import ReadOptions, ReadRequest, Source
from geofair_db.store import postgres_session
from geofair_db.store.store import Store
from geofair_db.text import printable, quoted

# Tables that keep deleted rows in their folders, by what gives each away, with a way to read one.
LOGGED = {
    "_delta_log": ("a Delta", "polars.scan_delta(path)"),
    "metadata/*.metadata.json*": ("an Iceberg", "polars.scan_iceberg(path_of_the_latest_metadata_json)"),
    ".hoodie": ("a Hudi", 'spark.read.format("hudi").load(path).toArrow()'),
}
# What Spark and its like leave beside the parts.
MARKERS = re.compile(r"_(SUCCESS|committed|started|metadata|common_metadata)")


def label(source: Source | None, options: ReadOptions) -> str:
    """Return the name by which messages and stored options know the source. It must hold no secret."""
    if isinstance(source, str | os.PathLike):
        if "://" in str(source):
            # The rest of a URL may hold a password or a token.
            return str(source).partition("://")[0] + "://..."
        return os.fspath(source)
    return str(options.get("table")) if source is None else type(source).__name__


def parts(store: Store, source: Source | None, request: ReadRequest) -> Generator[SourcePart]:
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
        yield frames.of_relation(_own_table(store, table), request)
    elif isinstance(source, str | os.PathLike):
        if "://" in str(source):
            raise InputError(f"{request.label} is a URL. Download the file, and give its path.")
        yield from _file_parts(os.fspath(source), request)
    elif isinstance(source, pl.DataFrame | pl.LazyFrame):
        yield frames.of_frame(source.lazy(), request)
    elif isinstance(source, duckdb.DuckDBPyRelation):
        yield frames.of_relation(source, request)
    elif "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        yield frames.of_relation(_from_pandas(source), request)
    elif hasattr(source, "__arrow_c_stream__") and not hasattr(type(source), "to_frame"):  # Not a Series.
        yield frames.of_frame(pl.scan_arrow_c_stream(source), request)
    else:
        raise InputError(
            f"A {type(source).__name__} is not a source. Pass a path, a data frame or a DuckDB relation."
        )


def _from_pandas(frame: Any) -> duckdb.DuckDBPyRelation:
    """pandas' own Arrow export needs pyarrow, and DuckDB's reading of it does not."""
    # A column of objects is typed from a sample, outside which "007" would become 7.
    con = frames.scratch().execute(f"set pandas_analyze_sample = {2**40}")
    indexed = any(name is not None and name not in frame.columns for name in frame.index.names)
    return con.from_df(frame.reset_index() if indexed else frame)


def _own_table(store: Store, name: str) -> duckdb.DuckDBPyRelation:
    try:
        return store.con.table(name)
    except duckdb.Error as error:
        reason = printable(str(error).partition("\n")[0])
        raise InputError(f"Cannot read a table or view {quoted(name)} in this database: {reason}") from error


def _file_parts(source: str, request: ReadRequest) -> Iterator[SourcePart]:
    root, found = _files_at(source, request.label)
    for file in found:
        folders = file.relative_to(root).parent.parts
        pairs = [map(unquote, name.split("=", 1)) for name in folders if "=" in name]
        constants = {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}
        label = request.label if file == root else quoted(file)
        yield from files.parts(file, replace(request, label=label, constants=constants))


def _files_at(source: str, label: str) -> tuple[Path, list[Path]]:
    """Return the folder below which names may hold columns, and the files in the order of their names."""
    try:
        root = Path(source).expanduser()
    except RuntimeError:
        root = Path(source)
    if source and root.exists() and not root.is_dir():
        return root, [root]
    if is_folder := bool(source) and root.is_dir():
        typed, found = root, [file for file in root.rglob("*") if file.name[0] not in "._"]
    else:
        typed = Path(*takewhile(lambda name: glob.escape(name) == name, root.parts))
        found = [Path(match) for match in glob.glob(str(root), recursive=True)]  # noqa: PTH207
        root = Path(root.anchor)
    found = [file for file in found if file.is_file() and not _is_clutter(file.relative_to(typed))]
    _refuse_logged_tables(found)
    if not found:
        raise InputError(f"There is no file at {label}. Check the path; for a table, use --table.")
    if is_folder and len(kinds := sorted({file.suffix for file in found})) > 1:
        raise InputError(
            f"The folder {label} holds files of several kinds ({', '.join(map(quoted, kinds[:5]))}). "
            'Name one file, or give a pattern such as "folder/*.parquet".'
        )
    return root, sorted(found, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))


def _is_clutter(file: Path) -> bool:
    hidden = any(name[0] in "._" and name != ".." and "=" not in name for name in file.parent.parts)
    return hidden or bool(MARKERS.match(file.name))


def _refuse_logged_tables(files: list[Path]) -> None:
    for folder in sorted(
        {folder for parent in {file.parent for file in files} for folder in (parent / "_").resolve().parents}
    ):
        for sign, (kind, reader) in LOGGED.items():
            if next(folder.glob(sign), None):
                raise InputError(
                    f"{quoted(folder)} is {kind} table, whose files also hold rows that were deleted or "
                    f"replaced. In Python, pass {reader} as the source, or save that frame as Parquet."
                )
