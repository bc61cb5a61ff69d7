"""Check the cells of a log: whole positions, counts of impressions, and clicks."""

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.cells import BadCells
from geofair_db.ingest.columns.numbers import NumberReader
from geofair_db.text import quoted

CLICKED = ("1", "1.0", "1,0", "true", "t", "yes", "y")
NOT_CLICKED = ("0", "0.0", "0,0", "false", "f", "no", "n")
# A position must still fit in 32 bits when 1 is added to it.
MAX_POSITION = 2**30
# Millions of rows with this count still add up within 64 bits.
MAX_COUNT = 10**12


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


def counts(numbers: pl.Series, noun: str, option: str) -> pl.Series:
    """Return counts of impressions or of clicks, which must be whole and not negative."""
    whole = numbers.cast(pl.Int64, strict=False)
    wrong = whole.ne_missing(numbers) | (numbers < 0) | (numbers > MAX_COUNT)
    if wrong.any():
        raise InputError(
            f"A count of {noun} is a whole number from 0 to {MAX_COUNT:,}, and the log has "
            f"{numbers.filter(wrong)[0]:g}. Correct it, or name another column with {option}."
        )
    return whole


def single_clicks(cells: pl.Series) -> pl.Series:
    """Return the clicks of rows that are one impression each: 1, 0 or, for an empty cell, null."""
    written = cells.unique().drop_nulls()
    unknown = [text for text in written if text.lower() not in CLICKED + NOT_CLICKED]
    if unknown:
        raise InputError(
            f"A click is 1 or 0, true or false, or yes or no, and the log has {quoted(min(unknown))}. "
            "Name the right column with --clicked. If a row stands for several impressions, "
            "name the column that counts them with --count."
        )
    return cells.is_in([text for text in written if text.lower() in CLICKED]).cast(pl.Int8)


def click_numbers(cells: pl.Series, reader: NumberReader) -> pl.Series:
    """Read the text of a counted log's clicks. A "true" could be one click, or one for each impression."""
    wrong = cells.str.to_lowercase().is_in(["true", "false"])
    if not wrong.any():
        try:
            return reader.read(cells)
        except BadCells as bad:
            wrong = bad.mask
    raise InputError(
        "In a log with counts of impressions, clicks must be numbers too, but the log has "
        f"{quoted(cells.filter(wrong)[0])}. Name a column of numbers with --clicked, give their decimal mark "
        "with --decimal, or work them out with --query."
    )
