"""Give the parsers UTF-8 with one kind of line end, copying a file only if it is not that already."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.reading.request import Request
from geofair_db.text import quoted

NARROW = ["utf_8", "cp1252"]
UTF_16 = ["utf_16", "utf_16_le", "utf_16_be"]
CHUNK = 2**18
HEAD_CHARACTERS = 2**16


@dataclass(frozen=True)
class Text:
    """A UTF-8 file, its first whole lines, and what the parser must be ready for further down."""

    file: Path
    label: str
    scratch: Path
    head: str
    has_quotes: bool
    # Some of the lines that have a backslash before a quote.
    backslashed: list[str]

    def rewritten(self, skip: int, change: Callable[[bytes], bytes], last_line: str) -> Path:
        """Copy all but the first `skip` lines, applying `change` to stretches of whole lines, and add one."""
        target = self.scratch / "rewritten"
        with target.open("wb") as copy:
            copy.writelines(map(change, _stretches(self.file, self.label, skip)))
            copy.write(f"\n{last_line}\n".encode())
        return target


def as_utf8(file: Path, scratch: Path, request: Request) -> Text:
    """Return the file as UTF-8 without a byte-order mark, in which every line ends with a line feed."""
    label = request.label
    encoding = request.options.get("encoding") or _encoding(file, label)
    try:
        if codecs.lookup(encoding).name != "utf-8" or _needs_copy(file, label):
            file = _decoded(file, encoding, scratch / "decoded")
        quotes = False
        backslashed: list[str] = []
        for stretch in _stretches(file, label):
            if b"\0" in stretch:
                raise InputError(f"{label} holds NUL bytes, so it is not text. Save it as CSV or Parquet.")
            quotes = quotes or b'"' in stretch
            if quotes and len(backslashed) < 100 and b"\\" in stretch:
                backslashed += [line.decode() for line in stretch.splitlines() if b'\\"' in line][:100]
        with file.open(encoding="utf-8") as text:
            return Text(
                file, label, scratch, text.read(HEAD_CHARACTERS) + text.readline(), quotes, backslashed
            )
    except LookupError as error:
        raise InputError(f"There is no encoding {quoted(encoding)}. Try utf-8, cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise InputError(
            f"{label} is not all {encoding} text ({quoted(error)}). Name its encoding with --encoding."
        ) from error


def _encoding(file: Path, label: str) -> str:
    """Name the encoding from the first stretch that is not plain ASCII, which may lie deep in the file."""
    stretch = next((each for each in _stretches(file, label) if not each.isascii() or b"\0" in each), None)
    if stretch is None:
        return "utf_8"
    from charset_normalizer import from_bytes

    wide = UTF_16 if b"\0" in stretch else []
    sample = stretch[: len(stretch) // 2 * 2] if wide else stretch  # A line feed may be half a character.
    fits = from_bytes(sample, cp_isolation=[*NARROW, *wide], threshold=10, preemptive_behaviour=False)
    # Valid UTF-8 is never an accident, though in a table the library may find cp1252 more like prose.
    best = next((fit for fit in fits if fit.encoding == "utf_8" and not wide), fits.best())
    if best is None:
        raise InputError(
            f"{label} is not text in UTF-8, UTF-16 or cp1252. Name its encoding with --encoding."
        )
    return best.encoding


def _needs_copy(file: Path, label: str) -> bool:
    return any(b"\r" in stretch or stretch.startswith(codecs.BOM_UTF8) for stretch in _stretches(file, label))


def _decoded(file: Path, encoding: str, target: Path) -> Path:
    with file.open(encoding=encoding) as text, target.open("w", encoding="utf-8", newline="\n") as copy:
        copy.write(text.read(CHUNK).lstrip("\ufeff"))
        copy.writelines(iter(partial(text.read, CHUNK), ""))
    return target


def _stretches(file: Path, label: str, skip: int = 0) -> Iterator[bytes]:
    """Yield the file in pieces that end with a line, and refuse a line that is too long."""
    with file.open("rb") as opened:
        for _ in range(skip):
            opened.readline()
        rest = b""
        while chunk := opened.read(CHUNK):
            ends = [end for end in (chunk.find(b"\n"), chunk.find(b"\r")) if end >= 0]
            if len(rest) + min(ends, default=len(chunk)) > limits.MAX_LINE_BYTES:
                raise InputError(
                    f"{label} has a line of more than {limits.MAX_LINE_BYTES:,} bytes, which is the limit. "
                    "Save it with one row to a line, or as Parquet."
                )
            if cut := (chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1):
                yield rest + chunk[:cut]
                rest = b""
            rest += chunk[cut:]
        yield rest
