"""Give the parsers UTF-8 with one kind of line end, copying a file only if it is not that already."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from geofair_db.errors import InputError
from geofair_db.ingest.request import ReadRequest
from geofair_db.limits import MAX_LINE_BYTES
from geofair_db.text import quoted

PIECE = 2**18
HEAD_CHARACTERS = 2**16
MARKS = '\0\r"\\'


@dataclass(frozen=True)
class TextFile:
    """A UTF-8 file without a byte-order mark or carriage returns, and its first whole lines."""

    file: Path
    head: str
    # Which of `MARKS` the file had.
    marks: set[str]


def as_utf8(file: Path, scratch: Path, request: ReadRequest) -> TextFile:
    """Return the file, or a copy in `scratch`, as the parsers need it."""
    label = request.label
    sample, marks = _survey(file, label)
    encoding = request.options.get("encoding") or (_encoding(sample, label) if sample else "utf_8")
    try:
        if codecs.lookup(encoding).name != "utf-8" or "\r" in marks or sample.startswith(codecs.BOM_UTF8):
            with file.open(encoding=encoding) as text, (file := scratch / "decoded").open("wb") as copy:
                copy.write(text.readline().lstrip("\ufeff").encode())
                copy.writelines(map(str.encode, pieces(text)))
        if "\0" in marks and "\0" in _survey(file, label)[1]:
            raise InputError(f"{label} holds NUL bytes, so it is not text. Save it as CSV or Parquet.")
        with file.open(encoding="utf-8") as text:
            return TextFile(file, text.read(HEAD_CHARACTERS) + text.readline(), marks)
    except LookupError as error:
        raise InputError(f"There is no encoding {quoted(encoding)}. Try utf-8, cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise InputError(
            f"{label} is not all {encoding} text ({quoted(error)}). Name its encoding with --encoding."
        ) from error


def pieces(text: TextIO) -> Iterator[str]:
    """Yield the rest of a file in pieces that end with a line, unless that is far too long."""
    while start := text.read(PIECE):
        yield start + text.readline(MAX_LINE_BYTES + 1)


def _survey(file: Path, label: str) -> tuple[bytes, set[str]]:
    """Return the first piece that is not plain ASCII, which may lie deep, and the marks that occur."""
    sample, marks = "", set()
    with file.open(encoding="latin-1", newline="") as text:  # One character for each byte.
        for piece in pieces(text):
            if len(piece) > MAX_LINE_BYTES and max(map(len, re.split("[\r\n]", piece))) > MAX_LINE_BYTES:
                raise InputError(
                    f"{label} has a line of more than {MAX_LINE_BYTES:,} bytes, which is the limit. "
                    "Save it with one row to a line, or as Parquet."
                )
            marks |= {mark for mark in MARKS if mark in piece}
            sample = sample or (piece if "\0" in marks or not piece.isascii() else "")
    return sample.encode("latin-1"), marks


def _encoding(sample: bytes, label: str) -> str:
    from charset_normalizer import from_bytes

    wide = ["utf_16", "utf_16_le", "utf_16_be"] if b"\0" in sample else []
    sample = sample[: len(sample) // 2 * 2] if wide else sample  # A line feed may be half a character.
    fits = from_bytes(
        sample, cp_isolation=["utf_8", "cp1252", *wide], threshold=10, preemptive_behaviour=False
    )
    # Valid UTF-8 is never an accident, though in a table the library may find cp1252 more like prose.
    best = next((fit for fit in fits if fit.encoding == "utf_8" and not wide), fits.best())
    # Almost any bytes are valid cp1252, but only other scripts make whole words of its accented letters.
    runs = list(map(len, re.findall(rb"[\x80-\xff]+", sample))) if best and best.encoding == "cp1252" else []
    if best is None or sum(run for run in runs if run >= 4) > sum(runs) / 2:
        raise InputError(
            f"{label} is not text in UTF-8, UTF-16 or cp1252. Name its encoding with --encoding, such as "
            "gbk, shift_jis or cp1251."
        )
    return best.encoding
