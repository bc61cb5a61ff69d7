"""Read the times of a log, which must be real moments, to the microsecond."""

from datetime import UTC, datetime

import polars as pl

from geofair_db.ingest.columns.cells import BadCells
from geofair_db.ingest.columns.times import TimeReader

MOMENT = pl.Datetime("us")
MICROSECONDS = 1_000_000
# These years span less than a factor of 1,000 in seconds since 1970, so a number's size tells its unit.
FIRST_YEAR = 1990
END_YEAR = 2200
FIRST_SECOND = int(datetime(FIRST_YEAR, 1, 1, tzinfo=UTC).timestamp())
END_SECOND = int(datetime(END_YEAR, 1, 1, tzinfo=UTC).timestamp())
UNITS_PER_SECOND = (1, 10**3, 10**6, 10**9)
# Read as seconds, the date and hour 1990-01-01 00 is a moment in 2033. No earlier one can be mistaken so.
FIRST_HOUR_STAMP = 1990_01_01_00


class MomentReader:
    """Reads one column of dates, or of seconds to nanoseconds since 1970, block after block.

    >>> [str(time) for time in MomentReader().read(pl.Series([1_700_000_000.5, 1_700_000_000_000.0]))]
    ['2023-11-14 22:13:20.500000', '2023-11-14 22:13:20']
    """

    def __init__(self, decimal: str | None = None, date_format: str | None = None) -> None:
        self._times = TimeReader(decimal, date_format)

    def read(self, cells: pl.Series) -> pl.Series:
        """Return times in UTC without a zone, with null for an empty cell."""
        if cells.dtype in (pl.Date, pl.Datetime):
            micros = cells.dt.epoch("us")
        elif self._times.reads_as_numbers(cells):
            micros = _micros_of_numbers(self._numbers(cells))
            _refuse_hour_stamps(micros)
        else:
            micros = _in_micros(self._times.read(cells), per_second=1)
        outside = ~micros.is_between(FIRST_SECOND * MICROSECONDS, END_SECOND * MICROSECONDS, closed="left")
        if outside.any():
            raise _outside_the_years(outside)
        return micros.cast(MOMENT)

    def _numbers(self, cells: pl.Series) -> pl.Series:
        """Return integers if all cells are, since a float cannot hold nanoseconds since 1970."""
        if cells.dtype.is_integer() or cells.dtype == pl.String:
            integers = cells.cast(pl.Int64, strict=False)
            if integers.null_count() == cells.null_count():
                return integers
        return self._times.read(cells)


def _micros_of_numbers(numbers: pl.Series) -> pl.Series:
    micros = pl.Series(numbers.name, dtype=pl.Int64).clear(len(numbers))
    for per_second in UNITS_PER_SECOND:
        has_unit = numbers.is_between(FIRST_SECOND * per_second, END_SECOND * per_second, closed="left")
        if has_unit.any():
            micros = _in_micros(numbers, per_second).zip_with(has_unit.fill_null(False), micros)
        if micros.null_count() == numbers.null_count():
            return micros
    raise _outside_the_years(micros.is_null() & numbers.is_not_null())


def _in_micros(numbers: pl.Series, per_second: int) -> pl.Series:
    if numbers.dtype.is_float():
        return (numbers * (MICROSECONDS / per_second)).round().cast(pl.Int64, strict=False)
    if per_second > MICROSECONDS:
        return numbers // (per_second // MICROSECONDS)
    return numbers * (MICROSECONDS // per_second)


def _refuse_hour_stamps(micros: pl.Series) -> None:
    """Refuse numbers such as 2026030112, if all of those that are large enough spell a date and an hour."""
    is_large = micros >= FIRST_HOUR_STAMP * MICROSECONDS
    if not is_large.any():
        return
    digits = (micros.filter(is_large) // MICROSECONDS).unique().cast(pl.String)
    if not (digits + "00").str.to_datetime("%Y%m%d%H%M", strict=False).has_nulls():
        raise BadCells(
            is_large,
            "could be a date with its hour, or count seconds from 1970,",
            'Say which with --date-format "%Y%m%d%H" or --date-format "%s".',
        )


def _outside_the_years(mask: pl.Series) -> BadCells:
    return BadCells(
        mask,
        f"is not a time from {FIRST_YEAR} to {END_YEAR}",
        'A number is read as a Unix time. Correct it, or give its form with --date-format, such as "%Y%m%d".',
    )
