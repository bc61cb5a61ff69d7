"""What a loader asks of each kind of source, and what it gets back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from geofair_db.reading.options import ReadOptions
from geofair_db.reading.roles import Layout, Role, Rows

BLOCK_ROWS = 2**20
# One row may hold a long list, so rows of lists or text are gathered in small steps, up to a size.
STEP_ROWS = 2**13
BLOCK_BYTES = 2**25


@dataclass(frozen=True)
class Request:
    """The columns wanted and the user's options. `label` names the source in messages, quotes included."""

    label: str
    roles: Sequence[Role]
    layout: Layout | None
    options: ReadOptions


@dataclass(frozen=True)
class Part:
    """One file or frame. `read` yields blocks of the columns at some places, named c0, c1 and so on."""

    label: str
    names: Sequence[str]
    read: Callable[[list[int]], Iterable[pl.DataFrame]]
    # For each column, its Polars type or its first cells.
    samples: Sequence[Sequence[Any]] = ()
    # The first rows of a file that has no header, and so no names.
    unheaded: Rows | None = None
    # The columns that a partitioned table keeps in the names of its folders.
    constants: Mapping[str, str | None] = field(default_factory=dict)


def frame_part(frame: pl.LazyFrame, label: str) -> Part:
    """Return the part for a Polars frame."""
    schema = frame.collect_schema()
    return Part(
        label,
        schema.names(),
        lambda places: in_blocks(frame.select(pl.nth(place).alias(f"c{place}") for place in places)),
        [[dtype] for dtype in schema.dtypes()],
    )


def in_blocks(source: Any) -> Iterator[pl.DataFrame]:
    """Yield the rows of a LazyFrame or an Arrow stream in order, without holding them all."""
    frame = source if isinstance(source, pl.LazyFrame) else pl.scan_arrow_c_stream(source)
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
