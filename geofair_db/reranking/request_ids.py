"""Read the ids of one request as a load reads a column of ids.

A load does this with Polars, in ingest/columns. A serving process should not have to import Polars, which
takes far longer to start on a column than a whole request may take. A test holds the two together.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import repeat
from typing import Any
from uuid import UUID

import numpy as np

from geofair_db.errors import InputError
from geofair_db.text import quoted

UUID_BYTES = 16


@dataclass(frozen=True, slots=True)
class RequestIds:
    """A request's items, whose ids are all there and all differ. Integers become text only on demand."""

    items: Sequence[Any] | np.ndarray
    # The ids as text, or None if every id is an integer.
    texts: list[str] | None

    def __len__(self) -> int:
        return len(self.items)

    def items_at(self, indices: np.ndarray) -> list[Any]:
        """Return some of the items as they were given."""
        return _take(self.items, indices)

    def names(self) -> Iterator[str]:
        """Yield the ids as text."""
        return map(str, self.items if self.texts is None else self.texts)

    def sort_keys(self, indices: np.ndarray, *, as_numbers: bool) -> np.ndarray:
        """Return keys that sort some of the ids, as numbers or as text."""
        ids = _take(self.items if self.texts is None else self.texts, indices)
        return in_numeric_order(ids) if as_numbers else np.array(list(map(str, ids)))


class PatternLookup(dict[int, int]):
    """Finds items' patterns. As a dictionary it remembers them by integer id, since making text is slow."""

    def __init__(self, by_text: Mapping[str, int], unknown: int) -> None:
        self._by_text = by_text
        self._unknown = unknown

    def __missing__(self, number: int) -> int:
        pattern = self._by_text.get(str(number))
        if pattern is None:
            return self._unknown  # It is not kept, or requests could fill the memory.
        self[number] = pattern
        return pattern

    def of(self, ids: RequestIds, indices: np.ndarray) -> np.ndarray:
        """Return the patterns of some of a request's items."""
        if ids.texts is None:
            patterns = map(self.__getitem__, ids.items_at(indices))
        else:
            patterns = map(self._by_text.get, _take(ids.texts, indices), repeat(self._unknown))
        return np.fromiter(patterns, np.intp, len(indices))


def as_sequence(ids: Any) -> Sequence[Any] | np.ndarray:
    """Return a list, an array or a series as one that is indexed by position. An array holds integers."""
    if isinstance(ids, list | tuple):
        return ids
    array = np.asarray(ids)
    if array.ndim != 1:
        raise InputError("Pass the item ids of one user, as a list or an array with one dimension.")
    if array.dtype.kind in "iu":
        return array
    if array.dtype in (np.float16, np.float32):
        return list(array)  # `tolist` would widen them, and hide that a large id was rounded.
    return array.tolist()


def checked(items: Sequence[Any] | np.ndarray) -> RequestIds:
    """Read the ids in what `as_sequence` gave, and refuse one that is missing or repeated."""
    if isinstance(items, np.ndarray):
        ids = RequestIds(items, None)
        rising = np.sort(items)
        has_repeats = bool(np.count_nonzero(rising[1:] == rising[:-1]))
    else:
        ids = RequestIds(items, None if _are_integers(items) else as_texts(items))
        distinct = set(items if ids.texts is None else ids.texts)
        if "" in distinct:
            raise InputError("A candidate has no item id. Leave it out, or mask it with the score -inf.")
        has_repeats = len(distinct) < len(items)
    if has_repeats:
        [(repeated, _)] = Counter(ids.names()).most_common(1)
        raise InputError(f"Item {quoted(repeated)} is among the candidates twice. Pass each item once.")
    return ids


def _are_integers(ids: Sequence[Any]) -> bool:
    def is_integer(kind: type) -> bool:
        return kind is int or issubclass(kind, np.integer)

    # The first id mostly settles it for text.
    return not ids or (is_integer(type(ids[0])) and all(map(is_integer, set(map(type, ids)))))


def _take(values: Sequence[Any] | np.ndarray, indices: np.ndarray) -> list[Any]:
    if isinstance(values, np.ndarray):
        return values[indices].tolist()
    return [values[index] for index in indices.tolist()]


def as_texts(ids: Sequence[Any]) -> list[str]:
    """Return each id as `as_text` does. A list of nothing but text takes a quicker way."""
    try:
        return list(map(str.strip, ids))
    except TypeError:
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


def in_numeric_order(names: list[str] | list[int]) -> np.ndarray:
    """Return keys that sort integer ids as numbers, and any other ids after them as text.

    >>> in_numeric_order(["promo", "10", "9", "ad"]).tolist()
    [3, 1, 0, 2]
    """
    try:
        return np.array(list(map(int, names)), dtype=np.int64)
    except (ValueError, OverflowError):
        order = sorted(range(len(names)), key=lambda index: _sort_key(str(names[index])))
        return np.argsort(order)


def _sort_key(name: str) -> tuple[bool, int, str]:
    try:
        return False, int(name), ""
    except ValueError:
        return True, 0, name
