"""Read timestamps: numbers as they are, dates as seconds since 1970."""

import re

import polars as pl

from geofair_db.ingest.columns.cells import EMPTY_MARKS, EXACT_FLOATS, BadCells, as_text
from geofair_db.ingest.columns.numbers import NumberReader, looks_numeric
from geofair_db.ingest.recipes import RECIPES

DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%B %d, %Y", "%d %b %Y", "%b %d, %Y"),
)
CLOCK_FORMATS = (
    *("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p"),
    *(" %H:%M:%S%.f%#z", " %H:%M%#z"),
)
UTC_NAMES = ("UTC", "GMT", "Z")
# Such as "22:30 PST" or "22:30:00[Europe/Paris]", but not "10:30 PM".
CLOCK_WITH_ZONE_NAME = r":\d\d\S*( [AP]M)?[ \[]([A-Z]{3,5}\b|[A-Za-z]+/[A-Za-z_]+)"
EARLIEST_SECOND = -30_000_000_000  # About the year 1000: "%Y" would read the "21" of 1/2/21 as the year 21.
# The name of the column that `rest_of` returns.
REST = "timestamp_rest"
FLOAT_DIGITS = 15  # A float holds any number of so many digits exactly.
EXACT_NUMBER = pl.Decimal(38, 9)


class TimeReader:
    """Reads one column, block after block. A time without a zone is in UTC.

    Without `date_format`, the first block settles the form of the dates. The form of the clock may vary.

    >>> TimeReader().read(pl.Series(["1970-01-02", "1970-01-01T01:00:10+01:00"])).to_list()
    [86400.0, 10.0]
    """

    def __init__(self, decimal: str | None = None, date_format: str | None = None) -> None:
        self._numbers = NumberReader(decimal)
        self._given_format = date_format
        self._found_format: str | None = None

    def read(self, cells: pl.Series) -> pl.Series:
        """Return Float64, with null for an empty cell."""
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.dt.epoch("us") / 1e6
        if self.reads_as_numbers(cells):
            return self._numbers.read(cells)
        text = as_text(cells)
        text = text.set(text.str.to_lowercase().is_in(EMPTY_MARKS).fill_null(False), None)
        given = self._given_format
        seconds = _parse_given_format(text, given) if given else self._parse_any_format(text)
        if seconds.null_count() > text.null_count():
            raise _unread(text, seconds.is_null() & text.is_not_null())
        return seconds

    def reads_as_numbers(self, cells: pl.Series) -> bool:
        """Say whether the cells are numbers and not dates. Most of the first filled cells decide."""
        if self._given_format or cells.dtype.is_temporal():
            return False
        first_cells = as_text(cells.drop_nulls().head(100)).drop_nulls()
        first_cells = first_cells.filter(~first_cells.str.to_lowercase().is_in(EMPTY_MARKS)).head(3)
        return 2 * sum(map(looks_numeric, first_cells)) >= len(first_cells)

    def _parse_any_format(self, text: pl.Series) -> pl.Series:
        """Use the format that reads the most cells. Refuse if another reads as many, but otherwise."""
        text = text.str.replace(r"(\d)T(\d)", "${1} ${2}").str.replace(r" ?(UTC|GMT|Z)$", "")
        formats = [self._found_format] if self._found_format else _formats_of_first_cell(text)
        readings = {date_format: _parse_with_any_clock(text, date_format) for date_format in formats}
        self._found_format = min(readings, key=lambda date_format: readings[date_format].null_count())
        best = readings[self._found_format]
        for other in readings.values():
            if other.null_count() == best.null_count() and (other != best).any():
                raise BadCells(
                    other != best,
                    "could have the day or the month first",
                    'Give the form with --date-format, such as "%d/%m/%Y" or "%m/%d/%Y %H:%M".',
                )
        return best


def rest_of(cells: pl.Series, times: pl.Series) -> list[pl.Series]:
    """Return what was lost when `cells` were rounded to the floats `times`, as a list of one column or none.

    Nanoseconds do not fit in a float. Sorting by the time and then by this rest gives the exact order.

    >>> cells = pl.Series([2**60 + 1, 2**60 - 2])
    >>> rest_of(cells, cells.cast(pl.Float64))[0].to_list()
    [1.0, -2.0]
    """
    if cells.dtype.is_float():
        return []
    if cells.dtype.is_integer() and (times.abs() < EXACT_FLOATS["Float64"]).all():
        return []
    if cells.dtype == pl.Datetime:
        rest = cells.dt.nanosecond() % 1000
    else:
        text = cells if cells.dtype == pl.String else as_text(cells)
        if not _may_be_finer_than_floats(text):
            return []
        rest = _rest_of_text(text, times)
    return [rest.cast(pl.Float64).alias(REST)] if (rest != 0).any() else []


def _may_be_finer_than_floats(text: pl.Series) -> bool:
    """Say whether a cell is a long number, or a date with more than six decimals to its seconds."""
    long_cells = text.filter(text.str.len_bytes() > FLOAT_DIGITS)
    return long_cells.str.contains("[0-9]{7}").any()


def _rest_of_text(text: pl.Series, times: pl.Series) -> pl.Series:
    """Return the rounding error of each number, and the digits after the microseconds of each date."""
    numbers = text.str.strip_chars().str.replace(",", ".").cast(EXACT_NUMBER, strict=False)
    rounding_errors = numbers - times.cast(EXACT_NUMBER, strict=False)
    past_microseconds = ("0." + text.str.extract(r":\d\d\.\d{6}([0-9]+)")).cast(EXACT_NUMBER)
    return rounding_errors.fill_null(past_microseconds)


def _unread(text: pl.Series, is_unread: pl.Series) -> BadCells:
    """Return the refusal for cells that no format read."""
    names_zone = is_unread & text.str.contains(CLOCK_WITH_ZONE_NAME)
    names_zone &= ~text.str.contains_any(["UTC", "GMT"])
    if names_zone.any():
        return BadCells(
            names_zone,
            "names its time zone",
            "A name such as CST stands for several zones. Write an offset such as +02:00 instead, or "
            f"convert the times with --query: see {RECIPES}.",
        )
    return BadCells(
        is_unread,
        "is not a date in the form of the others, or in one that is known",
        'Correct it, or give the form with --date-format, such as "%d/%m/%Y %H:%M".',
    )


def _parse_given_format(text: pl.Series, time_format: str) -> pl.Series:
    """Read the user's format, and mend two things that Polars gets wrong."""
    # It refuses an hour without minutes.
    if re.search("%-?[HIkl]", time_format) and not re.search("%-?M", time_format):
        text = text + " 00"
        time_format += " %M"
    if "%Z" not in time_format:
        return _parse(text, time_format)
    # It passes over the zone at %Z, whatever that is. Only the names of UTC and offsets are certain.
    zones = [*UTC_NAMES, "%#z"]
    readings = [_parse(text, time_format.replace("%Z", zone)) for zone in zones]
    return pl.select(pl.coalesce(readings)).to_series()


def _formats_of_first_cell(text: pl.Series) -> list[str]:
    """Return the date formats that fit the first cell, or ISO's if none does."""
    first = text.drop_nulls().head(1)
    fitting = [each for each in DATE_FORMATS if not _parse_with_any_clock(first, each).has_nulls()]
    return fitting or [DATE_FORMATS[0]]


def _parse_with_any_clock(text: pl.Series, date_format: str) -> pl.Series:
    formats = [date_format + clock for clock in CLOCK_FORMATS]
    # The first cell's format is tried first, since it nearly always reads the whole column.
    formats.sort(key=lambda each: _parse(text.head(1), each).null_count())
    seconds = pl.Series(text.name, dtype=pl.Float64).clear(len(text))
    for each in formats:
        if seconds.null_count() > text.null_count():
            seconds = seconds.fill_null(_parse(text, each))
    return seconds


def _parse(text: pl.Series, time_format: str) -> pl.Series:
    """Return seconds since 1970, with null for a cell that does not fit the format."""
    seconds = text.str.to_datetime(time_format, time_unit="us", strict=False).dt.epoch("us") / 1e6
    return seconds.set((seconds < EARLIEST_SECOND).fill_null(False), None)
