"""What a loader asks for: a source, the roles of its columns, and the options that settle how to read it."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

import polars as pl

from geofair_db.ingest.columns.location import Location
from geofair_db.ingest.columns.roles import Layout, Role

# What --separator and --item-separator take, beside the marks themselves.
MARK_BY_NAME = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}


class ArrowSource(Protocol):
    """A Polars, pandas or Arrow table, a DuckDB relation, or a stream that can be read only once."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = str | os.PathLike[str] | pl.LazyFrame | ArrowSource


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


class UnusedColumnCheck(Protocol):
    """Looks at columns that no role uses, to refuse a source whose meaning one of them changes."""

    def wants(self, column: Location, roles: Collection[str]) -> bool:
        """Say whether to read this unused column too, given the names of the roles that were found."""

    def inspect(self, column: Location, cells: pl.Series, role_cells: pl.DataFrame, label: str) -> None:
        """Look at one block of the column, and perhaps raise InputError.

        `role_cells` has the same rows, with a column for each role. All cells are raw, and lists are whole.
        """


@dataclass(frozen=True)
class ReadRequest:
    """What is wanted of one file or frame. `label` names it in messages, quotes included."""

    label: str
    roles: Sequence[Role]
    layout: Layout | None
    options: ReadOptions
    checks: Sequence[UnusedColumnCheck] = ()
    # Whether all columns are wanted as they are, for a query, and no role is looked for.
    every_column: bool = False
    # Whether the rows that several files hold must be found, even under a query.
    compares_files: bool = False
    # The columns that a partitioned table keeps in the names of its folders.
    folder_columns: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def takes_lists(self) -> bool:
        """Whether one row may hold a user's whole list."""
        return any(role.listed for role in self.roles)
