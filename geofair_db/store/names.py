"""Check that a name or a path is text that DuckDB can hold."""

import os
import re
from pathlib import Path

from geofair_db.errors import InputError
from geofair_db.text import quoted

# Python keeps the bytes of an argument that are not UTF-8 as lone surrogates.
NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
# Names that DuckDB hands to an extension, or keeps in memory.
SERVICE = re.compile(
    r"(md|motherduck|ducklake|quack|iceberg|sqlite|postgres(ql)?|mysql|duckdb|:memory):", re.I
)


def check(name: object, what: str) -> None:
    """Refuse a name that is empty, or is not text."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A {what} needs a name that is text and is not empty.")
    if NOT_TEXT.search(name):
        raise InputError(
            f"The {what} name {quoted(name)} holds a NUL character or bytes that are not UTF-8. Rename it."
        )


def local_path(path: str | os.PathLike[str]) -> Path:
    """Return the absolute path of a file that DuckDB is to open, with links followed."""
    text = os.fspath(path)
    check(text, "file")
    if "://" in text:  # The rest of a URL may hold a password.
        raise InputError(f"{quoted(text.partition('://')[0] + '://...')} is a URL. Give the path of a file.")
    if service := SERVICE.match(text):  # The rest may hold a token.
        raise InputError(
            f"{quoted(service[0] + '...')} names a service or a catalogue, and geofair_db opens only files. "
            "Give the path of a file, or pass an open DuckDB connection to geofair_db.connect."
        )
    resolved = os.path.realpath(os.path.expanduser(text))  # noqa: PTH111 (pathlib's raises on "~nobody.db")
    check(resolved, "file")
    return Path(resolved)
