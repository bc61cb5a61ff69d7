"""Turn the rows of a log into impressions: times in UTC, whole positions, and clicks as booleans."""

from datetime import UTC, datetime

import polars as pl

from geofair_db.errors import InputError
from geofair_db.text import quoted

CLICKED = ("1", "1.0", "true", "t", "yes", "y")
NOT_CLICKED = ("0", "0.0", "false", "f", "no", "n")
# These years span less than a factor of 1,000 in seconds since 1970, so a number's size tells its unit.
FIRST_YEAR = 1990
END_YEAR = 2200
FIRST_SECOND = datetime(FIRST_YEAR, 1, 1, tzinfo=UTC).timestamp()
END_SECOND = datetime(END_YEAR, 1, 1, tzinfo=UTC).timestamp()
UNITS_PER_SECOND = (1, 1e3, 1e6, 1e9)
# A position must still fit in 32 bits when 1 is added to it.
MAX_POSITION = 2**30


def times(numbers: pl.Series) -> pl.Series:
    """Return seconds since 1970, or their thousandths, millionths or billionths, as times without a zone.

    >>> [str(time) for time in times(pl.Series([1_700_000_000.5, 1_700_000_000_000.0]))]
    ['2023-11-14 22:13:20.500000', '2023-11-14 22:13:20']
    """
    microseconds = pl.Series(dtype=pl.Float64).extend_constant(None, len(numbers))
    for per_second in UNITS_PER_SECOND:
        if not microseconds.has_nulls():
            break
        has_this_unit = (numbers >= FIRST_SECOND * per_second) & (numbers < END_SECOND * per_second)
        microseconds = (numbers * (1e6 / per_second)).zip_with(has_this_unit, microseconds)
    if microseconds.has_nulls():
        first_wrong = numbers.filter(microseconds.is_null())[0]
        raise InputError(
            f"The timestamp {first_wrong:.15g}, counted from 1970, is not a time from {FIRST_YEAR} to "
            f'{END_YEAR}. Correct it, or give its form with --date-format, such as "%Y%m%d".'
        )
    return microseconds.round().cast(pl.Int64).cast(pl.Datetime("us")).alias("timestamp")


def positions(numbers: pl.Series) -> pl.Series:
    """Return the positions as they were written, which must be whole and not negative."""
    whole = numbers.cast(pl.Int32, strict=False)
    wrong = whole.ne_missing(numbers) | (numbers < 0) | (numbers > MAX_POSITION)
    if wrong.any():
        raise InputError(
            f"A position is a whole number from 0 or 1 up, and the log has {numbers.filter(wrong)[0]:g}. "
            "Name the column of positions with --rank, or leave out such rows."
        )
    return whole


def clicks(cells: pl.Series) -> pl.Series:
    """Return true, false or, for an empty cell, null."""
    written = cells.unique().drop_nulls()
    unknown = [text for text in written if text.lower() not in CLICKED + NOT_CLICKED]
    if unknown:
        raise InputError(
            f"A click is 1 or 0, true or false, or yes or no, and the log has {quoted(min(unknown))}. "
            "Name the right column with --clicked."
        )
    return cells.is_in([text for text in written if text.lower() in CLICKED])
