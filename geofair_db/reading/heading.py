"""Find where the table starts in the first rows of a file or sheet, and whether it has a header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mode

from geofair_db.errors import InputError
from geofair_db.reading.picking import pick_columns
from geofair_db.reading.request import Pick, Request
from geofair_db.reading.roles import Role, find_unnamed
from geofair_db.text import quoted

HEAD_ROWS = 200
NUMBER = re.compile(r"[+-]?([.,]?\d++)++([eE][+-]?\d+)?%?")

Rows = list[list[str]]


@dataclass(frozen=True)
class Heading:
    """The first row of data, from 0, the number of columns, where each role is, and any header."""

    first_row: int
    width: int
    picks: dict[str, Pick]
    header: Sequence[str] = ()


def filled(row: Sequence[str]) -> int:
    """Count the cells that are not empty."""
    return sum(map(bool, row))


def named_header(rows: Rows, roles: Sequence[Role]) -> tuple[int, int]:
    """Return how many roles the likeliest header names, and its row. No header scores 0."""
    best = (0, 0)
    for number, row in enumerate(rows[:50]):
        if named := _names_in(row, roles):
            best = max(best, (named, -number))
        if _is_surely_data(row) and best[0]:
            break
    named, number = best[0], -best[1]
    # One known word under rows of data is more likely a value, such as the genre "Country".
    above = [row for row in rows[:number] if filled(row) >= max(filled(rows[number]), 2)]
    return (
        (0, 0) if len(above) > 0 and (named < 2 or sum(map(_is_surely_data, above)) > 0) else (named, number)
    )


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


def find_heading(rows: Rows, request: Request) -> Heading:
    """Read the first rows, whose cells have no outer spaces."""
    header = request.options.get("header")
    if not any(map(filled, rows)):
        raise InputError(f"There are no rows in {request.label}. Nothing was written.")
    named, top = named_header(rows, request.roles) if header is not False else (0, 0)
    if not named:
        top = _first_table_row(rows, request)
    body = [row for row in rows[top + 1 :] if filled(row)]
    if header is None:
        header = bool(named) or _is_header(rows[top], body, request)
    if header:
        samples = {
            place: [cell for row in body for cell in row[place : place + 1]]
            for place in range(len(rows[top]))
        }
        return Heading(top + 1, len(rows[top]), pick_columns(request, rows[top], samples), rows[top])
    table = [rows[top], *body]
    width = mode(map(len, table))
    used = max(place + 1 for row in table for place, cell in enumerate(row[:width]) if cell or not place)
    places = find_unnamed(request.roles, [row[:used] for row in table], request.layout, request.label)
    picks = {role: Pick(place, f"column {place + 1}") for role, place in places.items()}
    return Heading(top, width, picks)


def lines_to_skip(request: Request) -> int:
    """Return the value of --skip."""
    skip = request.options.get("skip") or 0
    if not isinstance(skip, int) or not 0 <= skip <= 10_000:
        raise InputError(f"--skip is a number of lines from 0 to 10,000, not {quoted(skip)}.")
    return skip


def _first_table_row(rows: Rows, request: Request) -> int:
    """Pass over empty rows and titles. A lone word may be an id with nothing beside it, so it stays."""
    wide = mode(filled(row) for row in reversed(rows) if filled(row)) > 1
    for number, row in enumerate(rows):
        text = " ".join(row).strip()
        gap_below = number + 1 < len(rows) and not filled(rows[number + 1])
        lone = wide and filled(row) == 1 and re.match(r"[^\d\s]+(\s|$)", text) and (" " in text or gap_below)
        title = (lone or text.startswith("# ")) and request.options.get("skip") is None
        if text and not title:
            return number
    return next(number for number, row in enumerate(rows) if filled(row))


def _is_surely_data(row: Sequence[str]) -> bool:
    return filled(row) > 1 and all(NUMBER.fullmatch(cell) for cell in row if cell)


def _is_header(first: list[str], body: Rows, request: Request) -> bool:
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
