"""Give the parsers UTF-8 with one kind of line end, copying a file only if it is not that already."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.reading.request import Request
from geofair_db.text import quoted

CHUNK = 2**18
HEAD_CHARACTERS = 2**16


@dataclass(frozen=True)
class Text:
    """A UTF-8 file without a byte-order mark or carriage returns, and its first whole lines."""

    file: Path
    head: str
    has_quotes: bool


def as_utf8(file: Path, scratch: Path, request: Request) -> Text:
    """Return the file, or a copy in `scratch`, as the parsers need it."""
    label = request.label
    odd, marks = _survey(file, label)
    encoding = request.options.get("encoding") or _encoding(odd, label)
    try:
        if codecs.lookup(encoding).name != "utf-8" or b"\r" in marks or odd.startswith(codecs.BOM_UTF8):
            with file.open(encoding=encoding) as text, (file := scratch / "decoded").open("wb") as copy:
                copy.write(text.read(CHUNK).lstrip("\ufeff").encode())
                copy.writelines(map(str.encode, iter(partial(text.read, CHUNK), "")))
            marks = _survey(file, label)[1] if b"\0" in marks else marks
        if b"\0" in marks:
            raise InputError(f"{label} holds NUL bytes, so it is not text. Save it as CSV or Parquet.")
        with file.open(encoding="utf-8") as text:
            return Text(file, text.read(HEAD_CHARACTERS) + text.readline(), b'"' in marks)
    except LookupError as error:
        raise InputError(f"There is no encoding {quoted(encoding)}. Try utf-8, cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise InputError(
            f"{label} is not all {encoding} text ({quoted(error)}). Name its encoding with --encoding."
        ) from error


def stretches(file: Path, label: str, skip: int = 0) -> Iterator[bytes]:
    """Yield the file after `skip` lines, in pieces that end with a line. Refuse one that is too long."""
    with file.open("rb") as opened:
        for _ in range(skip):
            opened.readline()
        rest = b""
        while chunk := opened.read(CHUNK):
            end = re.search(rb"[\r\n]|\Z", chunk)
            if end and len(rest) + end.start() > limits.MAX_LINE_BYTES:
                raise InputError(
                    f"{label} has a line of more than {limits.MAX_LINE_BYTES:,} bytes, which is the limit. "
                    "Save it with one row to a line, or as Parquet."
                )
            if cut := (chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1):
                yield rest + chunk[:cut]
                rest = b""
            rest += chunk[cut:]
        yield rest


def _survey(file: Path, label: str) -> tuple[bytes, set[bytes]]:
    """Return the first stretch that is not plain ASCII, which may lie deep, and the marks that occur."""
    odd, marks = b"", set()
    for stretch in stretches(file, label):
        marks |= {mark for mark in (b"\0", b"\r", b'"') if mark in stretch}
        odd = odd or (stretch if b"\0" in marks or not stretch.isascii() else b"")
    return odd, marks


def _encoding(sample: bytes, label: str) -> str:
    if not sample:
        return "utf_8"
    from charset_normalizer import from_bytes

    wide = ["utf_16", "utf_16_le", "utf_16_be"] if b"\0" in sample else []
    sample = sample[: len(sample) // 2 * 2] if wide else sample  # A line feed may be half a character.
    fits = from_bytes(
        sample, cp_isolation=["utf_8", "cp1252", *wide], threshold=10, preemptive_behaviour=False
    )
    # Valid UTF-8 is never an accident, though in a table the library may find cp1252 more like prose.
    best = next((fit for fit in fits if fit.encoding == "utf_8" and not wide), fits.best())
    # Almost any bytes are valid cp1252, but only other scripts make whole words of its accented letters.
    if best is None or (best.encoding == "cp1252" and _in_runs(sample, 4) > _in_runs(sample, 1) / 2):
        raise InputError(
            f"{label} is not text in UTF-8, UTF-16 or cp1252. Name its encoding with --encoding, such as "
            "gbk, shift_jis or cp1251."
        )
    return best.encoding


def _in_runs(sample: bytes, length: int) -> int:
    return sum(map(len, re.findall(rb"[\x80-\xff]{%d,}" % length, sample)))
