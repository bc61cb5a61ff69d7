"""Unpack a compressed file into a scratch folder, within the limits on size."""

import bz2
import gzip
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.text import quoted

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh91AY": bz2.open, b"\xfd7zXZ": lzma.open}
CHUNK_BYTES = 2**20


def unpacked(file: Path, scratch: Path, label: str) -> Path:
    """Return a regular file with the table's own bytes. A workbook stays as it is."""
    if not file.is_file():  # A pipe can be read only once.
        with file.open("rb") as pipe, (file := scratch / "piped").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
    target = scratch / "unpacked"
    limit = max(limits.ALWAYS_UNPACKED_BYTES, limits.MAX_UNPACKED_RATIO * file.stat().st_size)
    limit = min(limit, limits.MAX_UNPACKED_BYTES)
    try:
        with _packed_table(file, label) as packed:
            if packed is None:
                return file
            with target.open("wb") as copy:
                while chunk := packed.read(CHUNK_BYTES):
                    if copy.write(chunk) and copy.tell() > limit:
                        raise InputError(
                            f"{label} unpacks to more than {limit // 2**20:,} MiB, the limit for a file of "
                            "its size. If it really is a table, unpack it yourself and load that."
                        )
    except (
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        gzip.BadGzipFile,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        raise InputError(
            f"Cannot unpack {label}, which is cut short, damaged or encrypted: {quoted(error)}."
        ) from error
    return target


@contextmanager
def _packed_table(file: Path, label: str) -> Iterator[IO[bytes] | None]:
    with file.open("rb") as opened:
        start = opened.read(8)
    if opener := next((opener for magic, opener in OPENERS.items() if start.startswith(magic)), None):
        with opener(file) as packed:
            yield packed
    elif start.startswith(ZIP):
        with zipfile.ZipFile(file) as archive:
            names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
            if "[Content_Types].xml" in names or "content.xml" in names:
                yield None
                return
            tables = [name for name in names if not _is_clutter(name)]
            if len(tables) != 1:
                raise InputError(
                    f"{label} holds {len(tables):,} files ({', '.join(map(quoted, tables[:5]))}), "
                    "and must hold one table. Unpack it, and name the file to load."
                )
            with archive.open(tables[0]) as packed:
                yield packed
    else:
        yield None


def _is_clutter(name: str) -> bool:
    base = PurePosixPath(name).name.lower()
    return name.startswith("__MACOSX/") or base.startswith((".", "readme", "licen", "thumbs.db"))
