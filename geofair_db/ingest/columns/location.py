"""Describe where a source keeps some values, and name its columns as a query sees them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from geofair_db.ingest.columns.nested import FieldPath

UNNAMED_COLUMN = re.compile(r"column[0-9]+")


@dataclass(frozen=True)
class Location:
    """A column, a field inside one, some numbered columns, or the name of a folder."""

    # What messages call it.
    header: str
    # What a query calls the column. For a field or numbered columns, what an option does.
    name: str
    # Its column from 0, or several for numbered columns, or none for a value in a folder's name.
    places: Sequence[int] = ()
    # The way into the cells, for a nested field.
    path: FieldPath = ()
    # The value in a folder's name.
    constant: str | None = None
    # The column's first cells or its Polars type, where either is known.
    sample: Sequence[Any] = field(default=(), compare=False, repr=False)

    @property
    def is_plain_column(self) -> bool:
        """Whether a query can reach the values by `name` alone."""
        return len(self.places) <= 1 and not self.path

    @property
    def is_unnamed(self) -> bool:
        """Whether the column goes by its position."""
        return UNNAMED_COLUMN.fullmatch(self.name) is not None


def columns_of(headers: Sequence[str], samples: Sequence[Sequence[Any]] = ()) -> list[Location]:
    """Return each column. One without a header, or with that of an earlier one, is named by its position.

    >>> [column.name for column in columns_of(["", "id", "ID"])]
    ['column1', 'id', 'column3']
    """
    columns = []
    taken = {""}
    for place, header in enumerate(headers):
        name = f"column{place + 1}" if header.lower() in taken else header
        taken.add(name.lower())
        sample = samples[place] if place < len(samples) else ()
        columns.append(Location(header or f"column {place + 1}", name, [place], sample=sample))
    return columns
