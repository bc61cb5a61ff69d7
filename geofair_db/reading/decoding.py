"""Give the parsers UTF-8 with one kind of line end, copying a file only if it is not that already."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.reading.request import Request
from geofair_db.text import quoted

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
CHUNK = 2**18
HEAD_CHARACTERS = 2**16


@dataclass(frozen=True)
class Text:
    """A UTF-8 file, its first whole lines, and what the parser must be ready for further down."""

    file: Path
    scratch: Path
    head: str
    has_quotes: bool
    # Some of the lines that have a backslash before a quote.
    backslashed: list[str]

    def rewritten(self, change: Callable[[bytes], bytes]) -> Self:
        """Return a copy in which `change` has been applied to every stretch of whole lines."""
        target = self.scratch / "rewritten"
        with target.open("wb") as copy:
            copy.writelines(map(change, _stretches(self.file)))
        return replace(self, file=target, head=change(self.head.encode()).decode())


def as_utf8(file: Path, scratch: Path, request: Request) -> Text:
    """Return the file as UTF-8 without a byte-order mark, in which every line ends with a line feed."""
    encoding = request.options.get("encoding") or _encoding(file, request.label)
    try:
        if codecs.lookup(encoding).name != "utf-8" or _needs_copy(file):
            source, file = file, scratch / "decoded"
            with (
                source.open(encoding=encoding) as text,
                file.open("w", encoding="utf-8", newline="\n") as copy,
            ):
                copy.write(text.read(CHUNK).lstrip("\ufeff"))
                copy.writelines(iter(partial(text.read, CHUNK), ""))
        quotes = False
        backslashed: list[str] = []
        for stretch in _stretches(file):
            _check_lines(stretch, request.label)
            quotes = quotes or b'"' in stretch
            if quotes and len(backslashed) < 100 and b"\\" in stretch:
                backslashed += [line.decode() for line in stretch.splitlines() if b'\\"' in line][:100]
        with file.open(encoding="utf-8") as text:
            return Text(file, scratch, text.read(HEAD_CHARACTERS) + text.readline(), quotes, backslashed)
    except LookupError as error:
        raise InputError(f"There is no encoding {quoted(encoding)}. Try utf-8, cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise InputError(
            f"{request.label} is not all {encoding} text ({quoted(error)}). "
            "Name its encoding with --encoding."
        ) from error


def _encoding(file: Path, label: str) -> str:
    """Name the encoding from the first stretch that is not plain ASCII, which may lie deep in the file."""
    for stretch in _stretches(file):
        if not stretch.isascii() or b"\0" in stretch:
            from charset_normalizer import from_bytes

            best = from_bytes(
                stretch, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False
            ).best()
            if best is None:
                raise InputError(
                    f"{label} is not text in UTF-8, UTF-16 or cp1252. Name its encoding with --encoding."
                )
            return best.encoding
    return "utf_8"


def _needs_copy(file: Path) -> bool:
    return any(b"\r" in stretch or stretch.startswith(codecs.BOM_UTF8) for stretch in _stretches(file))


def _stretches(file: Path) -> Iterator[bytes]:
    """Yield the file in pieces that end with a line, unless that line is too long."""
    with file.open("rb") as opened:
        while stretch := opened.read(CHUNK):
            stretch += opened.readline(limits.MAX_LINE_BYTES + 2)
            # In UTF-16LE a line feed has a second byte.
            yield stretch + (opened.read(1) if opened.peek(1)[:1] == b"\0" and len(stretch) % 2 else b"")


def _check_lines(stretch: bytes, label: str) -> None:
    if b"\0" in stretch:
        raise InputError(f"{label} holds NUL bytes, so it is not a table of text. Save it as CSV or Parquet.")
    if len(stretch) - stretch.rfind(b"\n", 0, -1) - 2 > limits.MAX_LINE_BYTES:
        raise InputError(
            f"{label} has a line of more than {limits.MAX_LINE_BYTES:,} bytes, which is the limit. "
            "Save it with one row to a line, or as Parquet."
        )
