"""Find the files behind a path, and read each by what it holds rather than by its name."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from operator import methodcaller
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading import delimited, jsonlines, unpacking, workbook
from geofair_db.reading.decoding import as_utf8
from geofair_db.reading.folders import files_at
from geofair_db.reading.picking import frame_part
from geofair_db.reading.request import Part, Pick, Request
from geofair_db.text import quoted

NOT_TABLES = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook",
    b"SQLite format 3": "an SQLite database",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"7z\xbc\xaf": "a 7z archive",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"%PDF-": "a PDF",
}


def parts(source: str, request: Request) -> Iterator[Part]:
    """Yield a part for the file, for each file under the folder, or for each match of the pattern."""
    root, files = files_at(source, request.label)
    for file in files:
        about = request if file == root else replace(request, label=quoted(file))
        with tempfile.TemporaryDirectory(prefix="geofair-") as folder:
            yield from _partitioned(file, Path(folder), _partition(file.relative_to(root).parent), about)


def _partition(folder: Path) -> dict[str, str | None]:
    """Return the columns that a partitioned table keeps in the names of its folders."""
    pairs = [name.split("=", 1) for name in folder.parts if "=" in name]
    empty = "__HIVE_DEFAULT_PARTITION__"
    return {unquote(column): None if value == empty else unquote(value) for column, value in pairs}


def _partitioned(
    file: Path, scratch: Path, values: dict[str, str | None], request: Request
) -> Iterator[Part]:
    """Yield the file's parts, with the columns that it lacks and the names of its folders hold."""
    names = list(values)
    known = {
        role.name: names[places[0]]
        for role in request.roles
        if (places := role.matches(names)) and role.position is None
    }
    roles = [
        replace(role, required=False, given=None) if role.name in known else role for role in request.roles
    ]
    for part in _file_parts(file, scratch, replace(request, roles=roles)):
        added = {role: name for role, name in known.items() if role not in part.headers}
        cells = {role: pl.lit(values[name], pl.String) for role, name in added.items()}
        blocks = map(methodcaller("with_columns", **cells), filter(len, part.blocks))
        yield Part(part.label, part.picks | {role: Pick(-1, name) for role, name in added.items()}, blocks)


def _file_parts(file: Path, scratch: Path, request: Request) -> Iterator[Part]:
    file = unpacking.unpacked(file, scratch, request.label)
    with file.open("rb") as opened:
        start = opened.read(16)
    if start.startswith((b"PAR1", b"ARROW1")):
        frame = (pl.scan_parquet if start.startswith(b"PAR1") else pl.scan_ipc)(file.resolve(), glob=False)
        yield frame_part(frame, request)
    elif start.startswith(unpacking.ZIP):
        yield workbook.part(file, request)
    elif start[8:12] == b"DUCK":
        raise InputError(
            f"{request.label} is a DuckDB database. Use it as DB, and name a table with --table."
        )
    elif kind := next((kind for magic, kind in NOT_TABLES.items() if start.startswith(magic)), None):
        raise InputError(f"{request.label} is {kind}. Save the table as CSV, Parquet or xlsx.")
    else:
        text = as_utf8(file, scratch, request)
        if jsonlines.is_json(text.head):
            yield from jsonlines.parts(text, request)
        elif text.head.strip():
            yield from delimited.parts(text, scratch, request)
