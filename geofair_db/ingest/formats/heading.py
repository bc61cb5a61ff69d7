"""Find where the table starts in the first rows of a file or sheet, and whether it has a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from statistics import mode

from geofair_db.errors import InputError
from geofair_db.ingest.columns.locating import Locations, locate_by_header, locate_without_header
from geofair_db.ingest.columns.roles import Role, TextRows
from geofair_db.ingest.request import ReadRequest
from geofair_db.text import quoted

HEAD_ROWS = 200
FENCE = "```"  # Around a table that was copied from Markdown.
NUMBER = re.compile(r"[+-]?([.,]?\d++)++([eE][+-]?\d+)?%?")


@dataclass(frozen=True)
class Heading:
    """The first row of data, from 0, the names above it if there are any, and some rows of data."""

    first_row: int
    names: list[str]
    rows: TextRows

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.names) or mode(map(len, self.rows))

    def locate(self, request: ReadRequest) -> Locations:
        """Return where each role is."""
        if self.names:
            return locate_by_header(request, self.names, list(zip_longest(*self.rows))[: self.width])
        used = 1 + max(n for row in self.rows for n, cell in enumerate(row[: self.width]) if cell or not n)
        return locate_without_header(request, [row[:used] for row in self.rows])


def filled(row: Sequence[str]) -> int:
    """Count the cells that are not empty."""
    return sum(map(bool, row))


def named_header(rows: TextRows, request: ReadRequest) -> tuple[int, int]:
    """Return how many roles the likeliest header names, and its row. No header scores 0."""
    named = top = 0
    for number, row in enumerate(rows[:50] if request.options.get("header") is not False else []):
        if (count := _names_in(row, request.roles)) > named:
            named, top = count, number
        if named and _is_surely_data(row):
            break
    # One known word under rows of data is more likely a value, such as the genre "Country".
    above = [row for row in rows[:top] if filled(row) >= max(filled(rows[top]), 2)]
    return (0, 0) if above and (named < 2 or any(map(_is_surely_data, above))) else (named, top)


def _names_in(row: Sequence[str], roles: Sequence[Role]) -> int:
    """Count the cells that name a role. A position names nothing: a cell that equals it is data.

    Positions also suggest a file with no header, where a stray word such as "movie" or "run" is data. So a
    role with a position counts only if it is named there, and then the optional roles do not count alone.
    """
    named = {}
    for role in roles:
        places = replace(role, given=None).matches(row) if role.position is not None else role.matches(row)
        if places := [place for place in places if role.position in (None, place + 1)]:
            named[places[0]] = role.required or role.given is not None
    by_position = any(role.position is not None for role in roles)
    return 0 if by_position and not any(named.values()) else len(named)


def find_heading(rows: TextRows, request: ReadRequest) -> Heading:
    """Read the first rows, whose cells have no outer spaces."""
    header = request.options.get("header")
    if not any(map(filled, rows)):
        raise InputError(f"There are no rows in {request.label}.")
    named, top = named_header(rows, request)
    if not named:
        top = _first_table_row(rows, request)
    body = [row for row in rows[top + 1 :] if filled(row)]
    if header is None:
        header = bool(named) or _is_header(rows[top], body, request)
    return Heading(top + 1, rows[top], body) if header else Heading(top, [], [rows[top], *body])


def lines_to_skip(request: ReadRequest) -> int:
    """Return the value of --skip."""
    skip = request.options.get("skip") or 0
    if not isinstance(skip, int) or not 0 <= skip <= 10_000:
        raise InputError(f"--skip is a number of lines from 0 to 10,000, not {quoted(skip)}.")
    return skip


def _first_table_row(rows: TextRows, request: ReadRequest) -> int:
    """Pass over empty rows and titles. A lone word may be an id with nothing beside it, so it stays."""
    wide = mode(filled(row) for row in reversed(rows) if filled(row)) > 1
    for number, row in enumerate(rows):
        text = " ".join(row).strip()
        gap_below = number + 1 < len(rows) and not filled(rows[number + 1])
        lone = wide and filled(row) == 1 and re.match(r"[^\d\s]+(\s|$)", text) and (" " in text or gap_below)
        title = (lone or text.startswith(("# ", FENCE))) and request.options.get("skip") is None
        if text and not title:
            return number
    return next(number for number, row in enumerate(rows) if filled(row))


def _is_surely_data(row: Sequence[str]) -> bool:
    return filled(row) > 1 and all(NUMBER.fullmatch(cell) for cell in row if cell)


def _is_header(first: list[str], body: TextRows, request: ReadRequest) -> bool:
    """Tell a header of unknown names from a first row of data, by the cells below it."""
    like_data = unlike_data = False
    for place, cell in enumerate(first):
        below = [row[place] for row in body if row[place : place + 1] not in ([], [""])]
        if cell and (NUMBER.fullmatch(cell) or cell in below):
            like_data = True
        elif cell and below and all(map(NUMBER.fullmatch, below)):
            unlike_data = True
        elif re.search(r"\d", cell) and all(re.search(r"\d", other) for other in below):
            like_data = True
    # pandas heads the columns of a frame without names 0, 1, 2.
    counting = len(first) > 2 and [cell for cell in first if cell] == list(map(str, range(filled(first))))
    if like_data and not counting:
        return False
    if unlike_data and not counting:
        return True
    if any(role.matches(first) for role in request.roles if role.given is not None and role.position is None):
        return True
    raise InputError(
        f"Cannot tell whether the first row of {request.label}, {quoted(', '.join(first))}, is a header: "
        "it has none of the usual names. Pass --no-header, or pass --header and name the columns with "
        f"{', '.join(role.flag for role in request.roles if role.required) or request.roles[0].flag}."
    )
