"""What a loader asks of each kind of source, and what it gets back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from geofair_db.reading.options import ReadOptions
from geofair_db.reading.roles import Layout, Role, find_named

BLOCK_ROWS = 2**20


@dataclass(frozen=True)
class Request:
    """The columns wanted and the user's options. `label` names the source in messages, quotes included."""

    label: str
    roles: Sequence[Role]
    layout: Layout | None
    options: ReadOptions

    def about(self, label: str) -> Self:
        """Return the same request of one part of the source."""
        return replace(self, label=label)


@dataclass(frozen=True)
class Part:
    """One file or frame: the header found for each role, and the raw cells under the roles' names."""

    label: str
    headers: dict[str, str]
    blocks: Iterable[pl.DataFrame]


def named_part(frame: pl.LazyFrame, request: Request) -> Part:
    """Return the wanted columns of a source whose columns have names."""
    names = frame.collect_schema().names()
    found = find_named(request.roles, names, request.label)
    wanted = frame.select(**{role: pl.nth(place) for role, place in found.items()})
    return Part(request.label, {role: names[place] for role, place in found.items()}, in_blocks(wanted))


def in_blocks(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Yield the rows in order, without holding them all."""
    yield from frame.collect_batches(chunk_size=BLOCK_ROWS)
