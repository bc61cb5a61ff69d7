"""Unpack a compressed file into a scratch folder, within the limits on size."""

import bz2
import gzip
import lzma
import re
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.text import listed, quoted

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh91AY": bz2.open, b"\xfd7zXZ": lzma.open}
DAMAGED = (EOFError, RuntimeError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError)
CLUTTER = re.compile(r"(?i)^__MACOSX/|/$|(^|/)(\.|readme|licen|thumbs\.db)[^/]*$")


def unpacked(file: Path, scratch: Path, label: str) -> Path:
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
    except DAMAGED as error:
        reason = f"which is cut short, damaged or encrypted: {quoted(error)}"
        raise InputError(f"Cannot unpack {label}, {reason}.") from error
    return file


def _packed_table(file: Path, label: str) -> IO[bytes] | None:
    with file.open("rb") as opened:
        start = opened.read(8)
    if not start.startswith(ZIP):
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
