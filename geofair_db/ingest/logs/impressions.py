"""Turn the rows of a log into impressions: times in UTC, whole positions, and clicks as booleans."""

from datetime import UTC, datetime

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.roles import USER_NAMES, Column, Role, item_role
from geofair_db.text import quoted

TIME_NAMES = ("timestamp", "ts", "event_time", "event_timestamp", "served_at", "shown_at", "impression_time")
TIME_FALLBACKS = ("time", "datetime", "created_at", "date", "day")
REQUEST_NAMES = ("request_id", "request", "req_id", "slate_id", "list_id")
# In lists from a search engine a query stands for the user. In a log it does not.
QUERY_NAMES = ("query_id", "qid", "q_id", "query")
SURFACE_NAMES = ("surface", "placement", "widget", "shelf", "carousel")
SEGMENT_NAMES = ("segment", "user_segment", "market", "territory")
CLICK_NAMES = ("clicked", "click", "is_click", "is_clicked", "was_clicked")
ANSWERS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True)
ANSWERS |= dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), False)
# These years span less than a factor of 1,000 in seconds since 1970, so a number's size tells its unit.
YEARS = (1990, 2200)
EARLIEST, LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in YEARS)
PER_SECOND = (1, 1e3, 1e6, 1e9)


def roles(given: dict[str, Column | None]) -> list[Role]:
    """Return the columns of a log, given the user's choice for each option."""
    users = [name for name in USER_NAMES if name not in QUERY_NAMES]
    return [
        Role("timestamp", TIME_NAMES, given["timestamp"], "time", fallback=TIME_FALLBACKS),
        item_role(given["item"]),
        Role("rank", ("rank", "position", "pos"), given["rank"], "number", fallback=("slot",)),
        Role("user_id", users, given["user"], "id", False, False),
        Role("request_id", REQUEST_NAMES, given["request"], "id", False, False, ("query_id", "session_id")),
        Role("surface", SURFACE_NAMES, given["surface"], "text", False, False),
        Role("segment", SEGMENT_NAMES, given["segment"], "text", False, False),
        Role("clicked", CLICK_NAMES, given["clicked"], "text", False, False),
    ]


def times(numbers: pl.Series) -> pl.Series:
    """Return seconds since 1970, or their thousandths, millionths or billionths, as times without a zone.

    >>> [str(time) for time in times(pl.Series([1_700_000_000.5, 1_700_000_000_000.0]))]
    ['2023-11-14 22:13:20.500000', '2023-11-14 22:13:20']
    """
    micros = pl.Series(dtype=pl.Float64).extend_constant(None, len(numbers))
    for unit in PER_SECOND:
        if micros.has_nulls():
            fits = (numbers >= EARLIEST * unit) & (numbers < LATEST * unit)
            micros = (numbers * (1e6 / unit)).zip_with(fits, micros)
    if micros.has_nulls():
        raise InputError(
            f"The timestamp {numbers.filter(micros.is_null())[0]:.15g}, counted from 1970, is not a time "
            f"from {YEARS[0]} to {YEARS[1]}. Correct it, or give its form with --date-format, such as "
            '"%Y%m%d".'
        )
    return micros.round().cast(pl.Int64).cast(pl.Datetime("us")).alias("timestamp")


def positions(numbers: pl.Series) -> pl.Series:
    """Return the positions as they were written, which must be whole and not negative."""
    whole = numbers.cast(pl.Int32, strict=False)
    if (wrong := whole.ne_missing(numbers) | (numbers < 0) | (numbers > 2**30)).any():
        raise InputError(
            f"A position is a whole number from 0 or 1 up, and the log has {numbers.filter(wrong)[0]:g}. "
            "Name the column of positions with --rank, or leave out such rows."
        )
    return whole


def clicks(cells: pl.Series) -> pl.Series:
    """Return true, false or, for an empty cell, null."""
    written = cells.unique().drop_nulls()
    if odd := sorted(text for text in written if text.lower() not in ANSWERS):
        raise InputError(
            f"A click is 1 or 0, true or false, or yes or no, and the log has {quoted(odd[0])}. "
            "Name the right column with --clicked."
        )
    return cells.is_in([text for text in written if ANSWERS[text.lower()]])
