"""What a loader asks of each kind of source, and what it gets back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from geofair_db.reading.options import ReadOptions
from geofair_db.reading.roles import Layout, Role

BLOCK_ROWS = 2**20
# One row may hold a long list, so rows of lists or text are gathered in small steps, up to a size.
STEP_ROWS = 2**13
BLOCK_BYTES = 2**25

# The way to a value inside a cell: the names of fields, with None for the entries of a list.
Way = tuple[str | None, ...]


@dataclass(frozen=True)
class Request:
    """The columns wanted and the user's options. `label` names the source in messages, quotes included."""

    label: str
    roles: Sequence[Role]
    layout: Layout | None
    options: ReadOptions


@dataclass(frozen=True)
class Pick:
    """Where a role's values are: the column's place from 0, its name, and the way into its cells."""

    place: int
    header: str
    way: Way = ()


@dataclass(frozen=True)
class Part:
    """One file or frame. Raw cells go by the keys of `picks`: a role, or "role#2" in numbered columns."""

    label: str
    picks: dict[str, Pick]
    blocks: Iterable[pl.DataFrame]

    @property
    def headers(self) -> dict[str, str]:
        """The source's own name for each role."""
        found: dict[str, list[str]] = {}
        for key, pick in self.picks.items():
            found.setdefault(key.partition("#")[0], []).append(pick.header)
        return {role: " ... ".join([names[0], *names[1:][-1:]]) for role, names in found.items()}


def in_blocks(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Yield the rows in order, without holding them all."""
    narrow = all(dtype.is_numeric() for dtype in frame.collect_schema().dtypes())
    held, rows, size = [], 0, 0.0
    for step in frame.collect_batches(chunk_size=BLOCK_ROWS if narrow else min(BLOCK_ROWS, STEP_ROWS)):
        held.append(step)
        rows, size = rows + step.height, size + step.estimated_size()
        if rows >= BLOCK_ROWS or size >= BLOCK_BYTES:
            yield pl.concat(held, rechunk=False)
            held, rows, size = [], 0, 0
    if held:
        yield pl.concat(held, rechunk=False)
