"""List the fields inside nested cells, and take one out. A cell may be a Polars value or JSON text."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import polars as pl

# The way to a value inside a cell: the names of fields, with None for the entries of a list.
FieldPath: TypeAlias = tuple[str | None, ...]
MAX_DEPTH = 8
# Python writes Infinity and NaN into JSON, which lacks them. They are read once they are in quotes.
NOT_FINITE = r"([\[:,]\s*)(-?Infinity|NaN)\b"


def field_paths(samples: Iterable[Any]) -> list[FieldPath]:
    """Return the path to each plain field, given a column's Polars type or its first cells.

    >>> field_paths(['{"user": 1, "recs": [{"id": 7}]}'])
    [('user',), ('recs', None, 'id')]
    """
    return list(dict.fromkeys(path for sample in samples for path in _paths(_parsed(sample), ())))


def field_of(cells: pl.Series, path: FieldPath) -> pl.Series:
    """Return what lies at this path in each cell. Cells of JSON give text."""
    if path and cells.dtype == pl.String:
        cells = _decoded(cells, path)
    if not any(path):
        return cells
    return pl.select(_follow(pl.lit(cells), path)).to_series()


def _parsed(sample: Any) -> Any:
    if isinstance(sample, str) and sample.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(sample)
    return sample


def _paths(value: Any, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(value, pl.Struct):
        value = value.to_schema()
    elif isinstance(value, pl.List | pl.Array):
        value = [value.inner]
    if isinstance(value, dict) and len(path) < MAX_DEPTH:
        for name, field in value.items():
            yield from _paths(field, (*path, name))
    elif isinstance(value, list) and len(path) < MAX_DEPTH:
        if value:
            yield from _paths(value[0], (*path, None))
    elif value is not None and any(path):
        yield path


def _decoded(cells: pl.Series, path: FieldPath) -> pl.Series:
    """Parse JSON text, keeping only what lies along the path."""
    if cells.str.contains("Infinity|NaN").any():
        cells = cells.str.replace_all(NOT_FINITE, '${1}"${2}"')
    dtype: pl.DataType = pl.String()
    for step in reversed(path):
        dtype = pl.List(dtype) if step is None else pl.Struct({step: dtype})
    return cells.str.json_decode(dtype)


def _follow(cells: pl.Expr, path: FieldPath) -> pl.Expr:
    if not any(path):
        return cells
    if path[0] is None:
        return cells.list.eval(_follow(pl.element(), path[1:]))
    return _follow(cells.struct.field(path[0]), path[1:])
