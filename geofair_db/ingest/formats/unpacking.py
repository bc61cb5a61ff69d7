"""Unpack a gzip, bzip2, xz or zip file, within the limits on size."""

import bz2
import gzip
import lzma
import re
import shutil
import zipfile
from pathlib import Path
from typing import IO, Any

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.ingest.formats.workbook import DAMAGED
from geofair_db.text import listed, quoted

MEBIBYTE = 2**20
ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
OPENER_BY_START: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh91AY": bz2.open, b"\xfd7zXZ": lzma.open}
# A zip with one of these is a workbook, from Excel or from LibreOffice.
WORKBOOK_ENTRIES = {"[Content_Types].xml", "content.xml"}
ZIP_CLUTTER = re.compile(
    r"""
    ^__MACOSX/
    | /$                                          # A folder.
    | (^|/)(\.|readme|licen|thumbs\.db)[^/]*$     # A hidden file, a README or a licence.
    """,
    re.IGNORECASE | re.VERBOSE,
)


def first_bytes(file: Path) -> bytes:
    """Return enough of a file's start to tell its format."""
    with file.open("rb") as opened:
        return opened.read(16)


def unpacked(file: Path, folder: Path, label: str) -> Path:
    """Return a regular file with the table's own bytes: this one, or a copy in `folder`."""
    if not file.is_file():
        file = _copy_of_pipe(file, folder / "piped")
    by_ratio = limits.MAX_UNPACKED_RATIO * file.stat().st_size
    limit = min(max(limits.ALWAYS_UNPACKED_BYTES, by_ratio), limits.MAX_UNPACKED_BYTES)
    target = folder / "unpacked"
    try:
        packed = _open_packed(file, label)
        if packed is None:
            return file
        with packed, target.open("wb") as copy:
            while copy.write(packed.read(MEBIBYTE)):
                if copy.tell() > limit:
                    raise InputError(
                        f"{label} unpacks to more than {limit // MEBIBYTE:,} MiB, the limit for a file of "
                        "its size. If it really is a table, unpack it yourself and load that."
                    )
    except DAMAGED as error:
        raise InputError(
            f"Cannot unpack {label}, which is cut short, damaged or encrypted: {quoted(error)}."
        ) from error
    return target


def _copy_of_pipe(pipe: Path, target: Path) -> Path:
    """A pipe can be read only once, and the parsers read a file several times."""
    with pipe.open("rb") as opened, target.open("wb") as copy:
        shutil.copyfileobj(opened, copy)
    return target


def _open_packed(file: Path, label: str) -> IO[bytes] | None:
    """Open the table inside a packed file. Return None for a file that is not packed, or is a workbook."""
    start = first_bytes(file)
    for known_start, opener in OPENER_BY_START.items():
        if start.startswith(known_start):
            return opener(file)
    if not start.startswith(ZIP_STARTS):
        return None
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if not ZIP_CLUTTER.search(name)]
        if WORKBOOK_ENTRIES.intersection(names):
            return None
        if len(names) != 1:
            raise InputError(
                f"{label} holds {len(names):,} files ({listed(names, 5)}), and must hold one table. "
                "Unpack it, and name the file to load."
            )
        return archive.open(names[0])
