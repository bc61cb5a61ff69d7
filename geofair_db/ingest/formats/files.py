"""Unpack a file, within the limits on size, and hand it to a parser by what it holds."""

import bz2
import gzip
import lzma
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.ingest.formats import delimited, jsonlines, workbook
from geofair_db.ingest.formats.decoding import as_utf8
from geofair_db.ingest.formats.frames import SourcePart, of_frame
from geofair_db.ingest.request import ReadRequest
from geofair_db.text import listed, quoted

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh91AY": bz2.open, b"\xfd7zXZ": lzma.open}
CLUTTER = re.compile(r"(?i)^__MACOSX/|/$|(^|/)(\.|readme|licen|thumbs\.db)[^/]*$")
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


def parts(file: Path, request: ReadRequest) -> Iterator[SourcePart]:
    """Yield the file's part, unless it is empty. Any copy of the file lasts until the next is asked for."""
    with tempfile.TemporaryDirectory(prefix="geofair-") as name:
        folder, label = Path(name), request.label
        start = _start_of(file := _unpacked(file, folder, label))
        if start.startswith((b"PAR1", b"ARROW1")):
            scan = pl.scan_parquet if start.startswith(b"PAR1") else pl.scan_ipc
            yield of_frame(scan(file.resolve(), glob=False), request)
        elif start.startswith(ZIP):
            yield workbook.part(file, request)
        elif start[8:12] == b"DUCK":
            raise InputError(f"{label} is a DuckDB database. Use it as DB, and name a table with --table.")
        elif kind := next((kind for magic, kind in NOT_TABLES.items() if start.startswith(magic)), None):
            raise InputError(f"{label} is {kind}. Save the table as CSV, Parquet or xlsx.")
        elif jsonlines.START.match((text := as_utf8(file, folder, request)).head):
            yield jsonlines.part(text, request)
        elif text.head.strip():
            yield delimited.part(text, folder, request)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(16)


def _unpacked(file: Path, scratch: Path, label: str) -> Path:
    """Return a regular file with the table's own bytes. A workbook stays as it is."""
    if not file.is_file():  # A pipe can be read only once.
        with file.open("rb") as pipe, (file := scratch / "piped").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
    limit = max(limits.ALWAYS_UNPACKED_BYTES, limits.MAX_UNPACKED_RATIO * file.stat().st_size)
    limit = min(limit, limits.MAX_UNPACKED_BYTES)
    try:
        if not (packed := _packed_table(file, label)):
            return file
        with packed, (file := scratch / "unpacked").open("wb") as copy:
            while copy.write(packed.read(2**20)):
                if copy.tell() > limit:
                    raise InputError(
                        f"{label} unpacks to more than {limit // 2**20:,} MiB, the limit for a file of its "
                        "size. If it really is a table, unpack it yourself and load that."
                    )
    except workbook.DAMAGED as error:
        reason = f"which is cut short, damaged or encrypted: {quoted(error)}"
        raise InputError(f"Cannot unpack {label}, {reason}.") from error
    return file


def _packed_table(file: Path, label: str) -> IO[bytes] | None:
    if not (start := _start_of(file)).startswith(ZIP):
        return next((opener(file) for magic, opener in OPENERS.items() if start.startswith(magic)), None)
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if not CLUTTER.search(name)]
        if "[Content_Types].xml" in names or "content.xml" in names:
            return None
        if len(names) != 1:
            raise InputError(
                f"{label} holds {len(names):,} files ({listed(names, 5)}), and must hold one table. "
                "Unpack it, and name the file to load."
            )
        return archive.open(names[0])
