"""Read timestamps: numbers as they are, dates as seconds since 1970."""

import polars as pl

from geofair_db.ingest.columns.cells import EMPTY_MARKS, BadCells, as_text
from geofair_db.ingest.columns.numbers import NumberReader, looks_numeric

DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%B %d, %Y", "%d %b %Y", "%b %d, %Y"),
)
CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S %p", " %I:%M %p")
EARLIEST = -30_000_000_000  # About the year 1000: "%Y" would read the "21" of 1/2/21 as the year 21.
REST = "timestamp_rest"


class TimeReader:
    """Reads one column, block after block. A time without a zone is in UTC.

    >>> TimeReader().read(pl.Series(["1970-01-02", "1970-01-01T01:00:10+01:00"])).to_list()
    [86400.0, 10.0]
    """

    def __init__(self, decimal: str | None = None, date_format: str | None = None) -> None:
        self._numbers = NumberReader(decimal)
        self._format = date_format
        self._date: str | None = None

    def read(self, cells: pl.Series) -> pl.Series:
        """Return Float64, with null for an empty cell."""
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.dt.epoch("us") / 1e6
        first = as_text(cells.head(100)).drop_nulls()
        if not self._format and (first.is_empty() or any(map(looks_numeric, first.head(3)))):
            return self._numbers.read(cells)
        text = as_text(cells)
        text = text.set(text.str.to_lowercase().is_in(EMPTY_MARKS).fill_null(False), None)
        seconds = _parse(text, self._format) if self._format else self._parse_unknown(text)
        if seconds.null_count() > text.null_count():
            raise BadCells(
                seconds.is_null() & text.is_not_null(),
                "is not a date in the form of the others, or in one that is known",
                'Correct it, or give the form with --date-format, such as "%d/%m/%Y %H:%M".',
            )
        return seconds

    def _parse_unknown(self, text: pl.Series) -> pl.Series:
        text = text.str.replace(r"(\d)T(\d)", "${1} ${2}").str.replace(r" ?(UTC|GMT|Z)$", "")
        first = text.drop_nulls().head(1)
        dates = [self._date] if self._date else [d for d in DATES if not _any_clock(first, d).has_nulls()]
        readings = {date: _any_clock(text, date) for date in dates or DATES[:1]}
        self._date = min(readings, key=lambda date: readings[date].null_count())
        best = readings[self._date]
        for other in readings.values():
            if other.null_count() == best.null_count() and (other != best).any():
                raise BadCells(
                    other != best,
                    "could have the day or the month first",
                    'Give the form with --date-format, such as "%d/%m/%Y" or "%m/%d/%Y %H:%M".',
                )
        return best


def rest_of(cells: pl.Series, times: pl.Series) -> list[pl.Series]:
    """Return a column that orders the cells that became one float, unless all are too coarse to need it.

    >>> cells = pl.Series([2**60 + 1, 2**60 - 2])
    >>> rest_of(cells, cells.cast(pl.Float64))[0].to_list()
    [1.0, -2.0]
    """
    if cells.dtype == pl.Datetime:
        rest = cells.dt.nanosecond() % 1000
    elif cells.dtype.is_float() or (cells.dtype.is_integer() and (times.abs() < 2**53).all()):
        return []
    else:
        text, exact = cells if cells.dtype == pl.String else as_text(cells), pl.Decimal(38, 9)
        if not text.filter(text.str.len_bytes() > 15).str.contains("[0-9]{7}").any():
            return []
        number = text.str.strip_chars().str.replace(",", ".").cast(exact, strict=False)
        in_date = ("0." + text.str.extract(r":\d\d\.\d{6}([0-9]+)")).cast(exact)
        rest = (number - times.cast(exact, strict=False)).fill_null(in_date)
    return [rest.cast(pl.Float64).alias(REST)] if (rest != 0).any() else []


def _any_clock(text: pl.Series, date: str) -> pl.Series:
    seconds = pl.Series(text.name, dtype=pl.Float64).clear(len(text))
    for clock in sorted(CLOCKS, key=lambda clock: _parse(text.head(1), date + clock).null_count()):
        if seconds.null_count() > text.null_count():
            seconds = seconds.fill_null(_parse(text, date + clock))
    return seconds


def _parse(text: pl.Series, form: str) -> pl.Series:
    seconds = text.str.to_datetime(form, time_unit="us", strict=False).dt.epoch("us") / 1e6
    return seconds.set((seconds < EARLIEST).fill_null(False), None)
