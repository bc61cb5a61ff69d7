"""Take apart a cell that a program wrote as a list or an object."""

import json
import re
from collections.abc import Iterator
from typing import Any

Entry = str | dict[str, str]

_BRACKETED = re.compile(r"\[.*\]|\{.*\}|c?\(\s*[\"'].*\)|character\(0\)", re.DOTALL)
_TOKEN = re.compile(
    r"""u?"((?:[^"\\]|\\.)*+)"|u?'((?:[^'\\]|\\.)*+)'|([{}:])|([^\s,\[\]{}:][^,\[\]{}:]*+)""", re.DOTALL
)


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
        return list(_scanned(cell if cell[0] in "[{" else cell.partition("(")[2][:-1]))


def _flattened(value: Any) -> Iterator[Entry]:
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


def _scanned(text: str) -> Iterator[Entry]:
    texts: list[str] = []
    fields: dict[str, str] = {}
    key = None
    for token in _TOKEN.finditer("" if text == "0" else text + "}"):
        if token[3] == ":":
            key = texts.pop() if texts else None
        elif token[3]:
            yield from texts + ([fields] if fields else [])
            texts, fields, key = [], {}, None
        else:
            value = re.sub(r"\\([\\'\"])", r"\1", token[token.lastindex or 0]).strip()
            if key is None:
                texts.append(value)
            else:
                fields[key], key = value, None
