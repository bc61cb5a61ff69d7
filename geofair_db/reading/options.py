"""What a loader takes as its source, and the options that settle how to read it."""

import os
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

import polars as pl


class ArrowSource(Protocol):
    """A Polars, pandas or Arrow table, a DuckDB relation, or a stream that can be read only once."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = str | os.PathLike[str] | pl.LazyFrame | ArrowSource
# A column's name, or its position from 1.
Column: TypeAlias = str | int


class ReadOptions(TypedDict, total=False):
    """The options that every loader shares. docs/files.md explains them."""

    table: str | None
    query: str | None
    separator: str | None
    item_separator: str | None
    quote: str | None
    header: bool | None
    skip: int | None
    encoding: str | None
    decimal: Literal[".", ","] | None
    date_format: str | None
    sheet: str | int | None
