"""Reach the values inside a cell that holds lists and objects, as Polars types or as JSON text."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

# The way to a value inside a cell: the names of fields, with None for the entries of a list.
Way = tuple[str | None, ...]


def ways(value: Any, way: Way = ()) -> Iterator[Way]:
    """Yield the way to each plain value of a field, in a Polars type or in a cell of JSON."""
    if not way and isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, pl.Struct | dict) and len(way) < 8:
        for name, field in (value.to_schema() if isinstance(value, pl.Struct) else value).items():
            yield from ways(field, (*way, name))
    elif isinstance(value, pl.List | pl.Array | list) and len(way) < 8:
        for entry in value[:1] if isinstance(value, list) else [value.inner]:
            yield from ways(entry, (*way, None))
    elif value is not None and any(way):
        yield way


def inside(cells: pl.Series, way: Way) -> pl.Series:
    """Return what lies this way in each cell. JSON gives text, or floats where scores are numbers."""
    if cells.dtype == pl.String and cells.name == "score":
        with suppress(pl.exceptions.ComputeError):
            cells = cells.str.json_decode(_shape(way, pl.Float64()))
    if cells.dtype == pl.String:
        if cells.str.contains("Infinity|NaN").any():  # Python writes these, which JSON lacks.
            cells = cells.str.replace_all(r"([\[:,]\s*)(-?Infinity|NaN)\b", '${1}"${2}"')
        cells = cells.str.json_decode(_shape(way, pl.String()))
    return pl.select(_field(pl.lit(cells), way)).to_series().alias(cells.name)


def _shape(way: Way, leaf: pl.DataType) -> pl.DataType:
    for step in reversed(way):
        leaf = pl.List(leaf) if step is None else pl.Struct({step: leaf})
    return leaf


def _field(cells: pl.Expr, way: Way) -> pl.Expr:
    if not any(way):
        return cells
    if way[0] is None:
        return cells.list.eval(_field(pl.element(), way[1:]))
    return _field(cells.struct.field(way[0]), way[1:])
