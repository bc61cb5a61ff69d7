"""Take apart a cell that a program wrote as a list or an object."""

import json
import re
from collections.abc import Iterator
from typing import Any

Entry = str | dict[str, str]

_BRACKETED = re.compile(r"\[.*\]|\{.*\}|c?\(\s*[\"'].*\)|character\(0\)", re.DOTALL)
_TOKEN = re.compile(
    r"""
    u?"(?P<double_quoted>(?:[^"\\]|\\.)*+)"
    | u?'(?P<single_quoted>(?:[^'\\]|\\.)*+)'
    | (?P<mark>[{}:])
    | (?P<bare>[^\s,\[\]{}:][^,\[\]{}:]*+)
    """,
    re.DOTALL | re.VERBOSE,
)
_ESCAPED = re.compile(r"\\([\\'\"])")


def entries(cell: str) -> list[Entry] | None:
    """Return the entries of a list of JSON, Python, NumPy, R or SQL, or None for any other cell.

    >>> entries('["US", {"name": "France"}]'), entries("['US' 'GB']"), entries("{US,GB}"), entries("US")
    (['US', {'name': 'France'}], ['US', 'GB'], ['US', 'GB'], None)
    """
    if not _BRACKETED.fullmatch(cell):
        return None
    try:
        return list(_flattened(json.loads(cell, parse_int=str, parse_float=str, parse_constant=str)))
    except (ValueError, RecursionError):
        # Python's own parser would read NumPy's ['US' 'GB'] as one name, and knows none of the others.
        return list(_scanned(cell))


def _flattened(value: Any) -> Iterator[Entry]:
    """Yield the texts and objects in parsed JSON, at any depth."""
    if isinstance(value, list):
        for element in value:
            yield from _flattened(element)
    elif isinstance(value, dict):
        yield {_text(key): _text(field) for key, field in value.items() if isinstance(field, str)}
        yield from _flattened([field for field in value.values() if isinstance(field, list)])
    elif value is not None:
        yield _text(value)


def _text(value: object) -> str:
    # JSON can spell half of a surrogate pair, which no table can store.
    return str(value).encode(errors="replace").decode().strip()


def _scanned(cell: str) -> Iterator[Entry]:
    """Yield the texts and objects in a list that is not JSON. A colon makes the text before it a key."""
    body = cell
    if not cell.startswith(("[", "{")):  # A tuple of Python, or a vector of R.
        body = cell.partition("(")[2].removesuffix(")")
    if body == "0":  # R writes character(0) for an empty vector.
        return
    texts: list[str] = []
    fields: dict[str, str] = {}
    key = None
    # Each brace ends what came before it, so one is added to end the last entries.
    for token in _TOKEN.finditer(body + "}"):
        if token["mark"] == ":":
            key = texts.pop() if texts else None
        elif token["mark"]:
            yield from texts
            if fields:
                yield fields
            texts = []
            fields = {}
            key = None
        else:
            written = token["double_quoted"] or token["single_quoted"] or token["bare"] or ""
            value = _ESCAPED.sub(r"\1", written).strip()
            if key is None:
                texts.append(value)
            else:
                fields[key] = value
                key = None
