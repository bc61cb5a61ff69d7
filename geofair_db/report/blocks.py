"""The parts that a page is made of. All their text is plain, and the template escapes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")
Columns = dict[str, Callable[[dict[str, Any]], str]]
ROWS_SHOWN = 14
MOST_ROWS = 300


@dataclass(frozen=True)
class Chart:
    """An inline SVG, the one thing that is not escaped. `key` pairs colours with their meaning."""

    title: str
    svg: str
    wide: bool = False
    key: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Table:
    """Rows of text, of which the first `words` columns are names and the rest figures."""

    caption: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int
    left_out: int

    @property
    def folded(self) -> bool:
        """Whether the reader opens it with a click."""
        return len(self.rows) > ROWS_SHOWN


def table(
    caption: str, rows: Sequence[T], columns: Mapping[str, Callable[[T], str]], *, words: int = 1
) -> Table:
    """Return a table with a heading and a function for each column, and no more rows than a page can bear."""
    cells = [[cell(row) for cell in columns.values()] for row in rows[:MOST_ROWS]]
    return Table(caption, list(columns), cells, words, len(rows) - len(cells))


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, rows of charts, tables and lists of terms."""

    anchor: str
    title: str
    blocks: Sequence[str | list[Chart] | Table | dict[str, str]]
