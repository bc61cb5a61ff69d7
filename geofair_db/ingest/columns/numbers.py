"""Read numbers as they are written in different countries, and refuse those that could mean two things."""

import math

import polars as pl

from geofair_db.ingest.columns.cells import EMPTY_MARKS, BadCells, as_text

# A number as it is written with each decimal mark.
SPELLING = {
    ".": r"""(?x) ^[+-]?
        ( \d+
        | [1-9]\d{0,2}(,\d{3})+       # 1,234,567
        | [1-9]\d?(,\d\d)+,\d{3}      # 12,34,567, as in India
        )?
        (\.\d*)? ([eE][+-]?\d+)?$
    """,
    ",": r"""(?x) ^[+-]?
        ( \d+
        | [1-9]\d{0,2}(\.\d{3})+      # 1.234.567
        )?
        (,\d*)? ([eE][+-]?\d+)?$
    """,
}
OTHER_MARK = {".": ",", ",": "."}
# A space of any width, or an apostrophe as in Switzerland, before a group of three digits.
GROUPING = r"(\d)[ \u00a0\u202f\u2009'\u2019](\d{3})"
UNICODE_MINUS = "\u2212"
NOT_A_NUMBER = "is not a number"
SAMPLED_CELLS = 1000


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
        infinite = (numbers == math.inf) if self._masks else numbers.is_infinite()
        if infinite.any():
            raise BadCells(infinite, "is infinite", "Leave out those rows.")
        return numbers.fill_nan(None)

    def _parse(self, cells: pl.Series) -> pl.Series:
        if self.decimal is None:
            self.decimal = _decimal_mark(_tidy(cells.head(SAMPLED_CELLS)))
        # Nearly every large file needs only this cast, which spares it the patterns.
        with_point = cells.str.replace(",", ".", literal=True) if self.decimal == "," else cells
        numbers = with_point.cast(pl.Float64, strict=False)
        points_are_decimal = self.decimal == "." or not cells.str.contains(".", literal=True).any()
        if points_are_decimal and numbers.null_count() == cells.null_count():
            return numbers
        return self._parse_any_spelling(cells)

    def _parse_any_spelling(self, cells: pl.Series) -> pl.Series:
        text = _tidy(cells)
        self.decimal = self.decimal or _decimal_mark(text)
        if self.decimal is None:
            _refuse_ambiguous(text)
        mark = self.decimal or "."
        ungrouped = text.str.replace_all(OTHER_MARK[mark], "", literal=True)
        numbers = ungrouped.str.replace(",", ".").cast(pl.Float64, strict=False)
        misspelled = numbers.is_finite() & ~_fits(text, mark)
        wrong = text.is_not_null() & (numbers.is_null() | misspelled)
        if wrong.any():
            fits_other_mark = _fits(text.filter(wrong).head(1), OTHER_MARK[mark]).all()
            mixes_marks = fits_other_mark and numbers.filter(wrong)[0] is not None
            fault = f'is not written with the decimal mark "{mark}"' if mixes_marks else NOT_A_NUMBER
            raise BadCells(wrong, fault, "Correct it, or name another column.")
        is_percentage = cells.str.contains("%").fill_null(False)
        return numbers.zip_with(~is_percentage, numbers / 100)


def looks_numeric(cell: str) -> bool:
    """Say whether one cell is a number in any spelling."""
    text = _tidy(pl.Series([cell]))
    return bool(text.str.contains(r"\d").any() and (_fits(text, ".") | _fits(text, ",")).any())


def _refuse_ambiguous(text: pl.Series) -> None:
    """Refuse "1,234". "1.234" is read as programs write it, unless cells such as "987" suggest counts."""
    ambiguous = text.str.contains(r"^[+-]?\d+,\d{3}$")
    if text.str.contains(r"^[+-]?\d{2,3}$").any():
        ambiguous |= text.str.contains(".", literal=True)
    if ambiguous.any():
        fault = "could hold a decimal mark or a thousands separator"
        raise BadCells(ambiguous, fault, "Give the decimal mark with --decimal.")


def _tidy(cells: pl.Series) -> pl.Series:
    """Return the cells without percent signs and spaces between digits, and null for marks such as NA."""
    text = as_text(as_text(cells).str.strip_suffix("%")).str.to_lowercase()
    for _ in range(2):  # Neighbouring matches share a digit, so one pass finds only every other.
        text = text.str.replace_all(GROUPING, "${1}${2}")
    text = text.str.replace(UNICODE_MINUS, "-").replace({"true": "1", "false": "0"})
    return text.set(text.is_in(EMPTY_MARKS).fill_null(False), None)


def _fits(text: pl.Series, mark: str) -> pl.Series:
    return text.str.contains(SPELLING[mark])


def _decimal_mark(text: pl.Series) -> str | None:
    """Return the mark of the first cell that can be read with only one of them."""
    fits_point = _fits(text, ".")
    telling = fits_point.filter(fits_point != _fits(text, ","))
    if telling.is_empty():
        return None
    return "." if telling[0] else ","
