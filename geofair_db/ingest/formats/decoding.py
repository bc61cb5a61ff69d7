"""Give the parsers UTF-8 with one kind of line end, copying a file only if it is not that already."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from geofair_db.errors import InputError
from geofair_db.ingest.request import ReadRequest
from geofair_db.limits import MAX_LINE_BYTES
from geofair_db.text import quoted

PIECE_CHARACTERS = 2**18
HEAD_CHARACTERS = 2**16
# Each of these costs a later pass over the file, which is spared where the character does not occur.
SPECIAL_CHARACTERS = '\0\r"\\'


@dataclass(frozen=True)
class TextFile:
    """A UTF-8 file without a byte-order mark or carriage returns."""

    file: Path
    # Its first whole lines.
    head: str
    # Those of `SPECIAL_CHARACTERS` that the original file has.
    special_characters: set[str]


def as_utf8(file: Path, folder: Path, request: ReadRequest) -> TextFile:
    """Return the file, or a copy in `folder`, as the parsers need it."""
    label = request.label
    sample, special = _survey(file, label)
    encoding = request.options.get("encoding") or _encoding_of(sample, label)
    try:
        is_plain_utf8 = codecs.lookup(encoding).name == "utf-8" and not sample.startswith(codecs.BOM_UTF8)
        if not is_plain_utf8 or "\r" in special:
            file = _decoded(file, encoding, folder / "decoded")
        if "\0" in special:  # In UTF-16 they were halves of characters, and are gone now.
            _refuse_nul_bytes(file, label)
        with file.open(encoding="utf-8") as text:
            return TextFile(file, text.read(HEAD_CHARACTERS) + text.readline(), special)
    except LookupError as error:
        raise InputError(f"There is no encoding {quoted(encoding)}. Try utf-8, cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise InputError(
            f"{label} is not all {encoding} text ({quoted(error)}). Name its encoding with --encoding."
        ) from error


def pieces(text: TextIO) -> Iterator[str]:
    """Yield the rest of a file in pieces that end with a line, unless that is far too long."""
    while start := text.read(PIECE_CHARACTERS):
        yield start + text.readline(MAX_LINE_BYTES + 1)


def _decoded(file: Path, encoding: str, target: Path) -> Path:
    with file.open(encoding=encoding) as text, target.open("wb") as copy:
        copy.write(text.readline().lstrip("\ufeff").encode())
        copy.writelines(piece.encode() for piece in pieces(text))
    return target


def _refuse_nul_bytes(file: Path, label: str) -> None:
    _, special = _survey(file, label)
    if "\0" in special:
        raise InputError(f"{label} holds NUL bytes, so it is not text. Save it as CSV or Parquet.")


def _survey(file: Path, label: str) -> tuple[bytes, set[str]]:
    """Return the first piece that is not plain ASCII, which may lie deep, and the special characters."""
    sample = ""
    special: set[str] = set()
    with file.open(encoding="latin-1", newline="") as text:  # One character for each byte.
        for piece in pieces(text):
            if len(piece) > MAX_LINE_BYTES and max(map(len, re.split("[\r\n]", piece))) > MAX_LINE_BYTES:
                raise InputError(
                    f"{label} has a line of more than {MAX_LINE_BYTES:,} bytes, which is the limit. "
                    "Save it with one row to a line, or as Parquet."
                )
            special |= {character for character in SPECIAL_CHARACTERS if character in piece}
            if not sample and ("\0" in special or not piece.isascii()):
                sample = piece
    return sample.encode("latin-1"), special


def _encoding_of(sample: bytes, label: str) -> str:
    """Return UTF-8, cp1252 or a kind of UTF-16.

    charset-normalizer judges text by how much it looks like prose, and takes some valid UTF-8 tables for
    cp1252. So it is asked only about files with NUL bytes, which UTF-16 always has.
    """
    if b"\0" in sample:
        from charset_normalizer import from_bytes

        whole_pairs = sample[: len(sample) // 2 * 2]  # The last line feed may be half a character.
        allowed = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be"]
        best = from_bytes(whole_pairs, cp_isolation=allowed, threshold=10, preemptive_behaviour=False).best()
        if best:
            return best.encoding
    elif _is_valid(sample, "utf_8"):
        return "utf_8"
    elif _is_valid(sample, "cp1252") and not _is_another_script(sample):
        return "cp1252"
    raise InputError(
        f"{label} is not text in UTF-8, UTF-16 or cp1252. Name its encoding with --encoding, such as "
        "gbk, shift_jis or cp1251."
    )


def _is_valid(sample: bytes, encoding: str) -> bool:
    with suppress(UnicodeError):
        sample.decode(encoding)
        return True
    return False


def _is_another_script(sample: bytes) -> bool:
    """Almost any bytes are valid cp1252, but only other scripts make whole words of its accented letters."""
    accented = re.findall(rb"[\x80-\xff]", sample)
    words = re.findall(rb"[\x80-\xff]{4,}", sample)
    return sum(map(len, words)) > len(accented) / 2
