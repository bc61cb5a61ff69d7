"""Find the files behind a path, and read each by what it holds rather than by its name."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading import delimited, jsonlines, unpacking, workbook
from geofair_db.reading.decoding import as_utf8
from geofair_db.reading.folders import files_at
from geofair_db.reading.request import Part, Request, frame_part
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
        pairs = [
            map(unquote, name.split("=", 1)) for name in file.relative_to(root).parent.parts if "=" in name
        ]
        constants = {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}
        with tempfile.TemporaryDirectory(prefix="geofair-") as folder:
            if part := _part(unpacking.unpacked(file, Path(folder), about.label), Path(folder), about):
                yield replace(part, constants=constants)


def _part(file: Path, scratch: Path, request: Request) -> Part | None:
    with file.open("rb") as opened:
        start = opened.read(16)
    if start.startswith((b"PAR1", b"ARROW1")):
        scan = pl.scan_parquet if start.startswith(b"PAR1") else pl.scan_ipc
        return frame_part(scan(file.resolve(), glob=False), request.label)
    if start.startswith(unpacking.ZIP):
        return workbook.part(file, request)
    if start[8:12] == b"DUCK":
        raise InputError(
            f"{request.label} is a DuckDB database. Use it as DB, and name a table with --table."
        )
    if kind := next((kind for magic, kind in NOT_TABLES.items() if start.startswith(magic)), None):
        raise InputError(f"{request.label} is {kind}. Save the table as CSV, Parquet or xlsx.")
    text = as_utf8(file, scratch, request)
    if jsonlines.START.match(text.head):
        return jsonlines.part(text, request.label)
    return delimited.part(text, scratch, request) if text.head.strip() else None
