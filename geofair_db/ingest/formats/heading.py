"""Find where the table starts in the first rows of a file or sheet, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from statistics import mode
from typing import Literal, NamedTuple

from geofair_db.errors import InputError
from geofair_db.ingest.columns.locating import (
    Locations,
    filled_width,
    locate_by_header,
    locate_without_header,
)
from geofair_db.ingest.columns.roles import Role, TextRows
from geofair_db.ingest.request import ReadRequest
from geofair_db.text import quoted

# So many rows are looked at to find the form of a table, and so many of those for its header.
HEAD_ROWS = 200
HEADER_SEARCH_ROWS = 50
# With fewer rows, a column may follow a pattern by chance.
ROWS_FOR_A_PATTERN = 5
MAX_SKIP = 10_000
FENCE = "```"  # Around a table that was copied from Markdown.
# Digits with any points and commas among them, and perhaps a sign, an exponent and a percent sign.
NUMBER = re.compile(r"[+-]?([.,]?\d++)++([eE][+-]?\d+)?%?")
STARTS_WITH_A_WORD = re.compile(r"[^\d\s]+(\s|$)")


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
        if not self.names:
            return locate_without_header(request, [row[: self.width] for row in self.rows])
        # A query gets even a column whose first rows are empty.
        width = self.width if request.every_column else filled_width([self.names, *self.rows], self.width)
        return locate_by_header(request, self.names[:width], list(zip_longest(*self.rows))[:width])


class NamedHeader(NamedTuple):
    """How many roles a header names, and its row from 0. Both are 0 if no row names any."""

    roles_named: int = 0
    row: int = 0


def find_heading(rows: TextRows, request: ReadRequest) -> Heading:
    """Read the first rows, whose cells have no outer spaces."""
    if not any(map(filled, rows)):
        raise InputError(f"There are no rows in {request.label}.")
    named = named_header(rows, request)
    top = named.row if named.roles_named else _first_table_row(rows, request)
    body = [row for row in rows[top + 1 :] if filled(row)]
    has_header = request.options.get("header")
    if has_header is None:
        has_header = named.roles_named > 0 or _is_header(rows[top], body, request)
    if has_header:
        return Heading(top + 1, rows[top], body)
    return Heading(top, [], [rows[top], *body])


def named_header(rows: TextRows, request: ReadRequest) -> NamedHeader:
    """Return the row that names the most roles, unless it looks like data."""
    best = NamedHeader()
    if request.options.get("header") is False:
        return best
    for number, row in enumerate(rows[:HEADER_SEARCH_ROWS]):
        below = rows[number + 1] if number + 1 < len(rows) else []
        roles_named = _count_roles_named(row, below, request.roles)
        if roles_named > best.roles_named:
            best = NamedHeader(roles_named, number)
        if best.roles_named and _is_all_numbers(row):
            break
    # One known word under rows of data is more likely a value, such as the genre "Country".
    full_rows_above = [row for row in rows[: best.row] if filled(row) >= max(filled(rows[best.row]), 2)]
    if full_rows_above and (best.roles_named < 2 or any(map(_is_all_numbers, full_rows_above))):
        return NamedHeader()
    return best


def filled(row: Sequence[str]) -> int:
    """Count the cells that are not empty."""
    return sum(1 for cell in row if cell)


def lines_to_skip(request: ReadRequest) -> int:
    """Return the value of --skip."""
    skip = request.options.get("skip") or 0
    if not isinstance(skip, int) or not 0 <= skip <= MAX_SKIP:
        raise InputError(f"--skip must be a number of lines from 0 to {MAX_SKIP:,}, not {quoted(skip)}.")
    return skip


def _count_roles_named(row: Sequence[str], below: Sequence[str], roles: Sequence[Role]) -> int:
    """Count the cells that name a role. A position names nothing: a cell that equals it is data."""
    role_at = {}
    for role in roles:
        if role.position is None:
            places = role.matches(row)
        else:
            places = [place for place in replace(role, given=None).matches(row) if place + 1 == role.position]
        if places:
            role_at[places[0]] = role
    # Positions and numbers suggest a file with no header, where a stray word such as "run" is data.
    by_position = any(role.position is not None for role in roles)
    has_numbers = any(map(NUMBER.fullmatch, row))
    misses_needed_roles = any(role.needed for role in roles) and not any(r.needed for r in role_at.values())
    if misses_needed_roles and (by_position or has_numbers):
        return 0
    if has_numbers and all(row[place] in below[place : place + 1] for place in role_at):
        return 0  # The next row has the same words, so they are values.
    return len(role_at)


def _first_table_row(rows: TextRows, request: ReadRequest) -> int:
    """Pass over empty rows and, unless --skip says how many there are, titles."""
    numbers = [number for number, row in enumerate(rows) if filled(row)]
    if request.options.get("skip") is not None:
        return numbers[0]
    has_several_columns = mode(filled(rows[number]) for number in reversed(numbers)) > 1
    for number in numbers:
        text = " ".join(rows[number]).strip()
        gap_below = number + 1 < len(rows) and not filled(rows[number + 1])
        lone_text = has_several_columns and filled(rows[number]) == 1 and STARTS_WITH_A_WORD.match(text)
        # A single word right above the rows may be an id with nothing beside it, so it is no title.
        is_title = lone_text and (" " in text or gap_below)
        if not is_title and not text.startswith(("# ", FENCE)):
            return number
    return numbers[0]


def _is_all_numbers(row: Sequence[str]) -> bool:
    return filled(row) > 1 and all(NUMBER.fullmatch(cell) for cell in row if cell)


def _is_header(first: list[str], body: TextRows, request: ReadRequest) -> bool:
    """Tell a header of unknown names from a first row of data, by the cells below it."""
    # pandas heads the columns of a frame without names 0, 1, 2, which could be data too.
    counts_from_zero = [cell for cell in first if cell] == [str(number) for number in range(filled(first))]
    if not (counts_from_zero and len(first) > 2):
        verdict = _verdict_on(first, body)
        if verdict:
            return verdict == "header"
    if any(role.matches(first) for role in request.roles if role.given is not None and role.position is None):
        return True
    flags = ", ".join(role.flag for role in request.roles if role.required) or request.roles[0].flag
    raise InputError(
        f"Cannot tell whether the first row of {request.label}, {quoted(', '.join(first))}, is a header: "
        f"it has none of the usual names. Pass --no-header, or pass --header and name the columns with "
        f"{flags}."
    )


def _verdict_on(first: list[str], body: TextRows) -> Literal["data", "header"] | None:
    """Say what the first row is, from the signs in its columns. One sign of data outweighs the others."""
    columns = [(cell, _cells_below(body, place)) for place, cell in enumerate(first) if cell]
    signs = [_sign_of(cell, below) for cell, below in columns]
    data_cells = [cell for (cell, _), sign in zip(columns, signs, strict=True) if sign == "data"]
    if data_cells == ["0"] and len(body) >= ROWS_FOR_A_PATTERN:
        # pandas heads a column without a name 0, so that alone may not be data.
        stand_out = [_stands_out(cell, below) for cell, below in columns if cell != "0"]
        if len(stand_out) > 1 and all(stand_out):
            return "header"
        if any(stand_out):
            return None
    if data_cells:
        return "data"
    return "header" if "header" in signs else None


def _stands_out(cell: str, below: list[str]) -> bool:
    """Say whether a cell breaks a pattern: all the cells below have a digit, or each comes several times."""
    if not below:
        return False
    return all(map(_has_digit, below)) or min(Counter(below).values()) > 1


def _cells_below(body: TextRows, place: int) -> list[str]:
    return [row[place] for row in body if place < len(row) and row[place]]


def _sign_of(cell: str, below: list[str]) -> Literal["data", "header"] | None:
    """Say what the top cell of a column suggests about its row."""
    if NUMBER.fullmatch(cell) or cell in below:
        return "data"
    if below and all(map(NUMBER.fullmatch, below)):
        return "header"
    if _has_digit(cell) and all(map(_has_digit, below)):
        return "data"
    return None


def _has_digit(cell: str) -> bool:
    return re.search(r"\d", cell) is not None
