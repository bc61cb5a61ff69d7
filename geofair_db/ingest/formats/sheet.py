"""Take the cells of a sheet as a person sees them: a merged cell fills its rows, and an error is no gap.

Rows count from 0 at the top of the sheet. Places count from 0 at the first column that has a value.
"""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from itertools import islice
from types import NoneType
from typing import Any, NamedTuple

import polars as pl
from python_calamine import CalamineWorkbook, CellError

from geofair_db.errors import InputError
from geofair_db.ingest.columns.roles import TextRows
from geofair_db.text import counted, printable, quoted

ERRORS_SHOWN = 5
# Rows are turned into columns so many at a time, so that the unwanted columns are never all held.
BATCH_ROWS = 2**12


class MergedCell(NamedTuple):
    """A cell that covers several rows or places. The file holds its value in the first of each."""

    rows: range
    places: range


class Sheet:
    """One sheet of a workbook."""

    def __init__(self, book: CalamineWorkbook, name: str, *, with_merges: bool) -> None:
        self.name = name
        self._cells = book.get_sheet_by_name(name, load_merged_cells=with_merges)
        self.first_column = self._cells.start[1] if self._cells.start else 0
        corners = self._cells.merged_cell_ranges if with_merges else []
        self.merged_cells = [
            MergedCell(range(top, bottom + 1), range(left - self.first_column, right - self.first_column + 1))
            for (top, left), (bottom, right) in corners
        ]

    def rows(self) -> Iterator[list[Any]]:
        """Yield the values of each row, with None for an empty cell."""
        if self._cells.start is None:
            return iter([])
        return self._cells.iter_rows(preserve_errors=True, empty_as_none=True)

    def text_rows(self, count: int) -> TextRows:
        """Return the first rows as text. A merged cell is repeated downwards, as in a header of two rows."""
        rows = [[(_as_text(value) or "").strip() for value in row] for row in islice(self.rows(), count)]
        for merged in self.merged_cells:
            top = merged.rows.start
            place = merged.places.start
            for row in rows[top + 1 : merged.rows.stop]:
                if 0 <= place < len(row):
                    row[place] = rows[top][place]
        return rows

    def address(self, row: int, place: int) -> str:
        """Return a cell's address, such as B3."""
        from openpyxl.utils import get_column_letter

        return f"{get_column_letter(self.first_column + place + 1)}{row + 1}"


class SheetColumns:
    """The wanted columns of a sheet, whose data begins at `first_row`.

    `values[place][row]` is a cell's value. The rows above the data are there too, so that no index shifts.
    """

    def __init__(self, sheet: Sheet, places: Sequence[int], first_row: int, file_label: str) -> None:
        self.sheet = sheet
        self.first_row = first_row
        self.label = f"sheet {quoted(sheet.name)} of {file_label}"
        self.values: dict[int, list[Any]] = {place: [] for place in places}
        self.height = 0
        rows = sheet.rows()
        while batch := list(islice(rows, BATCH_ROWS)):
            self.height += len(batch)
            for place, column in self.values.items():
                column.extend([row[place] for row in batch])

    def fill_merged_cells(self, *, has_header: bool) -> None:
        """Give each row of data the value of a merged cell that covers it.

        A row with no value of its own stays empty, since it only makes the row above it taller.
        """
        to_fill = []
        for merged in self.sheet.merged_cells:
            data_rows = range(max(merged.rows.start, self.first_row), min(merged.rows.stop, self.height))
            is_heading = has_header and merged.rows.start < self.first_row
            if not data_rows or is_heading:
                continue
            self._refuse_across_columns(merged)
            column = self.values.get(merged.places.start)
            if column is not None:
                covered_rows = range(max(merged.rows.start + 1, data_rows.start), data_rows.stop)
                to_fill += [(column, row, column[merged.rows.start]) for row in covered_rows]
        # LibreOffice keeps the values that a merge has hidden.
        for column, row, _ in to_fill:
            column[row] = None
        filled_rows = {row for _, row, _ in to_fill if self._has_value(row)}
        for column, row, value in to_fill:
            if row in filled_rows:
                column[row] = value

    def refuse_errors(self) -> None:
        """Refuse cells such as #REF!, which stand where a value was meant to be."""
        errors = sorted(
            (row, place, value.value)
            for place, column in self.values.items()
            if CellError in set(map(type, column))
            for row, value in enumerate(column)
            if row >= self.first_row and isinstance(value, CellError)
        )
        if not errors:
            return
        shown = ", ".join(
            f"{printable(error)} in {self.sheet.address(row, place)}"
            for row, place, error in errors[:ERRORS_SHOWN]
        )
        more = f" and {len(errors) - ERRORS_SHOWN:,} more" if len(errors) > ERRORS_SHOWN else ""
        raise InputError(
            f"In {self.label}, there is an error in {counted(len(errors), 'cell')}: {shown}{more}. "
            "Correct each, or clear it if it is meant to be empty."
        )

    def frame(self) -> pl.DataFrame:
        """Return the rows of data, in columns named c0, c1 and so on after their places."""
        return pl.DataFrame(
            {f"c{place}": _as_series(column[self.first_row :]) for place, column in self.values.items()}
        )

    def _has_value(self, row: int) -> bool:
        return any(column[row] is not None for column in self.values.values())

    def _refuse_across_columns(self, merged: MergedCell) -> None:
        """A value that reaches into a wanted column may belong to it, or be a subheading or a note."""
        if not any(place in merged.places[1:] for place in self.values):
            return
        own_column = self.values.get(merged.places.start)
        is_blank = own_column is not None and own_column[merged.rows.start] is None
        is_beside_the_table = own_column is None and not any(
            map(self._has_value, self._existing(merged.rows))
        )
        if is_blank or is_beside_the_table:
            return
        first = self.sheet.address(merged.rows[0], merged.places[0])
        last = self.sheet.address(merged.rows[-1], merged.places[-1])
        raise InputError(
            f"In {self.label}, the cells {first}:{last} are merged across columns of the table. "
            "Unmerge them and give each column its own value, or delete the row if it is a heading or a note."
        )

    def _existing(self, rows: range) -> range:
        return range(rows.start, min(rows.stop, self.height))


def _as_series(values: list[Any]) -> pl.Series:
    """Return a column in its own type, or as text if it has several."""
    types = set(map(type, values)) - {NoneType}
    if types <= {str}:
        return pl.Series(values, dtype=pl.String)
    if types <= {float, int}:
        return pl.Series(values, dtype=pl.Float64)
    if types <= {date, datetime}:  # The library gives a time at midnight as a date.
        times = [datetime.combine(value, time()) if type(value) is date else value for value in values]
        return pl.Series(times, dtype=pl.Datetime("us"))
    return pl.Series([_as_text(value) for value in values], dtype=pl.String)


def _as_text(value: Any) -> str | None:
    """Return a value as text, with every digit of a number.

    >>> [_as_text(value) for value in (7.0, 1.5e-11, True, date(2026, 3, 1), None)]
    ['7', '1.5e-11', 'true', '2026-03-01', None]
    """
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, CellError):
        return value.value
    return str(value).lower()
