"""Hand a file to a parser by what it holds, whatever its name."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.formats import delimited, jsonlines, workbook
from geofair_db.ingest.formats.decoding import as_utf8
from geofair_db.ingest.formats.frames import SourcePart, of_frame
from geofair_db.ingest.formats.unpacking import ZIP_STARTS, first_bytes, unpacked
from geofair_db.ingest.request import ReadRequest

# What people try to load that we cannot read, by its first bytes.
UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook",
    b"SQLite format 3": "an SQLite database",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"7z\xbc\xaf": "a 7z archive",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"%PDF-": "a PDF",
}


def parts(file: Path, request: ReadRequest) -> Iterator[SourcePart]:
    """Yield the file's part, unless it is empty. Any copy of the file lasts until the next is asked for."""
    with tempfile.TemporaryDirectory(prefix="geofair-") as name:
        folder = Path(name)
        file = unpacked(file, folder, request.label)
        start = first_bytes(file)
        if start.startswith(b"PAR1"):
            yield of_frame(pl.scan_parquet(file.resolve(), glob=False), request)
        elif start.startswith(b"ARROW1"):
            yield of_frame(pl.scan_ipc(file.resolve(), glob=False), request)
        elif start.startswith(ZIP_STARTS):
            yield workbook.part(file, request)
        else:
            _refuse_unreadable(start, request.label)
            text = as_utf8(file, folder, request)
            if jsonlines.START.match(text.head):
                yield jsonlines.part(text, request)
            elif text.head.strip():
                yield delimited.part(text, folder, request)


def _refuse_unreadable(start: bytes, label: str) -> None:
    if start[8:12] == b"DUCK":
        raise InputError(f"{label} is a DuckDB database. Use it as DB, and name a table with --table.")
    for known_start, kind in UNREADABLE.items():
        if start.startswith(known_start):
            raise InputError(f"{label} is {kind}. Save the table as CSV, Parquet or xlsx.")
