"""Read the ids of one request as a load reads a column of ids.

A load does this with Polars, in ingest/columns. A serving process should not have to import Polars, which
takes far longer to start on a column than a whole request may take. A test holds the two together.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from geofair_db.errors import InputError
from geofair_db.text import quoted

UUID_BYTES = 16


def as_list(ids: Any) -> Sequence[Any]:
    """Return a list, an array or a series as a sequence that is indexed by position."""
    if isinstance(ids, list | tuple):
        return ids
    array = np.asarray(ids)
    if array.ndim != 1:
        raise InputError("Pass the item ids of one user, as a list or an array with one dimension.")
    if array.dtype in (np.float16, np.float32):
        return list(array)  # `tolist` would widen them, and hide that a large id was rounded.
    return array.tolist()


def as_texts(ids: Sequence[Any]) -> list[str]:
    """Return each id as `as_text` does. Lists of only integers or only text take a quicker way."""
    types = set(map(type, ids))
    if all(kind is int or issubclass(kind, np.integer) for kind in types):
        return list(map(str, ids))
    if all(issubclass(kind, str) for kind in types):
        return list(map(str.strip, ids))
    return list(map(as_text, ids))


def as_text(value: object) -> str:
    """Return an id as the text under which a load stores it. A missing id is "".

    >>> [as_text(value) for value in (457, 457.0, " 457 ", "457.0", Decimal("457.000"), None)]
    ['457', '457', '457', '457.0', '457', '']
    """
    if isinstance(value, float | np.floating):
        return _float_as_text(value)
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, Decimal):
        is_whole = value.is_finite() and value == value.to_integral_value()
        return str(int(value)) if is_whole else format(value, "f")
    if isinstance(value, bytes):
        return _bytes_as_text(value)
    if isinstance(value, list | tuple | dict | np.ndarray):
        raise InputError(f"The id {quoted(value)} is a list or an object. Pass one id for each candidate.")
    return str(value).strip()


def _float_as_text(value: float | np.floating) -> str:
    if value != value:  # NaN, as which pandas holds a missing id.
        return ""
    exact_below = 2**53 if isinstance(value, float) else 2 ** (np.finfo(value.dtype).nmant + 1)
    if abs(float(value)) >= exact_below:
        raise InputError(
            f"The id {quoted(value)} is a float too large to be exact. Pass the ids as integers or as text."
        )
    return str(int(value)) if value.is_integer() else str(value)


def _bytes_as_text(value: bytes) -> str:
    text = value.decode(errors="surrogateescape")
    if len(value) == UUID_BYTES and not text.isprintable():
        return str(UUID(bytes=value))
    return text.strip()


def in_numeric_order(names: list[str]) -> np.ndarray:
    """Return keys that sort integer ids as numbers, and any other ids after them as text.

    >>> in_numeric_order(["promo", "10", "9", "ad"]).tolist()
    [3, 1, 0, 2]
    """
    try:
        return np.array(list(map(int, names)), dtype=np.int64)
    except (ValueError, OverflowError):
        order = sorted(range(len(names)), key=lambda index: _sort_key(names[index]))
        return np.argsort(order)


def _sort_key(name: str) -> tuple[bool, int, str]:
    try:
        return False, int(name), ""
    except ValueError:
        return True, 0, name
