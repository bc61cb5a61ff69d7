"""Read numbers as they are written in different countries, and refuse those that could mean two things."""

import math

import polars as pl

from geofair_db.ingest.columns.cells import EMPTY_MARKS, BadCells, as_text

SPELLING = {
    ".": r"^[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})?(\.\d*)?([eE][+-]?\d+)?$",
    ",": r"^[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)?(,\d*)?([eE][+-]?\d+)?$",
}
GROUPING = r"(\d)[ \u00a0\u202f\u2009'\u2019](\d{3})"
NOT_A_NUMBER = "is not a number"


class NumberReader:
    """Reads one column, block after block. The first cell that shows the decimal mark settles it.

    >>> NumberReader().read(pl.Series(["3,5", "1.234", "30 %", "NA"])).to_list()
    [3.5, 1234.0, 0.3, None]
    """

    def __init__(self, decimal: str | None = None, *, masks: bool = False) -> None:
        self.decimal = decimal
        self._masks = masks

    def read(self, cells: pl.Series) -> pl.Series:
        """Return Float64, with null for an empty cell and for NaN. With `masks`, -inf is a number."""
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            numbers = cells.cast(pl.Float64)
        else:
            numbers = self._parse(cells if cells.dtype == pl.String else as_text(cells))
        if numbers.is_finite().all():
            return numbers
        if (infinite := numbers == math.inf if self._masks else numbers.is_infinite()).any():
            raise BadCells(infinite, "is infinite", "Leave out those rows.")
        return numbers.fill_nan(None)

    def _parse(self, cells: pl.Series) -> pl.Series:
        if self.decimal is None:
            self.decimal = _decimal_mark(_tidy(cells.head(1000)))
        # Nearly every large file takes this way, which needs no pattern.
        bare = cells
        if self.decimal == ",":
            bare = cells.str.replace(",", ".", literal=True)
        numbers = bare.cast(pl.Float64, strict=False)
        settled = self.decimal == "." or not cells.str.contains(".", literal=True).any()
        if settled and numbers.null_count() == cells.null_count():
            return numbers
        return self._parse_any(cells)

    def _parse_any(self, cells: pl.Series) -> pl.Series:
        text = _tidy(cells)
        self.decimal = self.decimal or _decimal_mark(text)
        mark = self.decimal or "."
        if self.decimal is None:
            # "1.234" is read as programs write it, unless cells such as "987" suggest that it is a count.
            points = text.str.contains(".", literal=True)
            counts = text.str.contains(r"^[+-]?\d{2,3}$").any()
            unclear = text.str.contains(r"^[+-]?\d+,\d{3}$") | (points & counts)
            if unclear.any():
                raise BadCells(
                    unclear,
                    "could hold a decimal mark or a thousands separator",
                    "Give the decimal mark with --decimal.",
                )
        bare = text.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(",", ".")
        numbers = bare.cast(pl.Float64, strict=False)
        wrong = text.is_not_null() & (numbers.is_null() | numbers.is_finite() & ~_fits(text, mark))
        if wrong.any():
            other = "," if mark == "." else "."
            mixed = _fits(text.filter(wrong).head(1), other).all() and numbers.filter(wrong)[0] is not None
            fault = f'is not written with the decimal mark "{mark}"' if mixed else NOT_A_NUMBER
            raise BadCells(wrong, fault, "Correct it, or name another column.")
        return numbers.zip_with(~cells.str.contains("%").fill_null(False), numbers / 100)


def looks_numeric(cell: str) -> bool:
    """Say whether one cell is a number in any spelling."""
    text = _tidy(pl.Series([cell]))
    return bool(text.str.contains(r"\d").any() and (_fits(text, ".") | _fits(text, ",")).any())


def _tidy(cells: pl.Series) -> pl.Series:
    text = as_text(as_text(cells).str.strip_suffix("%")).str.to_lowercase()
    text = text.str.replace_all(GROUPING, "${1}${2}").str.replace_all(GROUPING, "${1}${2}")
    text = text.str.replace("\u2212", "-").replace({"true": "1", "false": "0"})
    return text.set(text.is_in(EMPTY_MARKS).fill_null(False), None)


def _fits(text: pl.Series, mark: str) -> pl.Series:
    return text.str.contains(SPELLING[mark])


def _decimal_mark(text: pl.Series) -> str | None:
    point = _fits(text, ".")
    telling = point.filter(point != _fits(text, ","))
    return None if telling.is_empty() else "." if telling[0] else ","
