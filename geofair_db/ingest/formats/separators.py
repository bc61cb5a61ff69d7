"""Find what separates the cells of a text file, from its first lines."""

import csv
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from statistics import mode

from geofair_db.errors import InputError
from geofair_db.ingest.columns.roles import TextRows
from geofair_db.ingest.formats.heading import HEAD_ROWS, NUMBER, filled, named_header
from geofair_db.ingest.request import MARK_BY_NAME, ReadRequest
from geofair_db.text import quoted

# The separators that are tried. Where several fit, the one that is rarest inside cells wins.
RARITY = {",": 2, ";": 2, "|": 2, "\t": 4, "::": 3, " ": 1}
# Stands for a separator of several characters, which Python's csv module cannot take.
STAND_IN = "\x1f"
# DuckDB takes no longer separator.
MAX_SEPARATOR_BYTES = 4
# A separator fits if this share of the rows has one width.
REGULAR_SHARE = 0.9
_FIELD_LIMIT_LOCK = threading.Lock()


def find_separator(head: str, quote: str, request: ReadRequest) -> str:
    """Return the separator under which a header shows, or else the one that fits every row."""
    given = request.options.get("separator")
    if given is not None:
        return _checked_separator(given)
    tried = [separator for separator in RARITY if separator in head or separator == ","]
    tables = {separator: split_rows(head, separator, quote)[0] for separator in tried}
    headers = {separator: named_header(tables[separator], request) for separator in tried}
    below_titles = {separator: tables[separator][headers[separator].row :] for separator in tried}

    # Spaces also divide a title or a name such as "User Name", so they must fit every row.
    if " " in tried and not _fits(below_titles[" "], allow_title=False):
        tried.remove(" ")
    fitting = {each for each in tried if _fits(below_titles[each], allow_title=" " not in tried)}
    if any(_only_decimal_commas(tables[separator]) for separator in fitting - {","}):
        fitting.discard(",")
    fitting = {separator for separator in fitting if not _cuts_lists(tables[separator])} or fitting

    merit = {each: (headers[each].roles_named, RARITY[each] if each in fitting else 0) for each in tried}
    best = [separator for separator in tried if merit[separator] == max(merit.values())]
    if len(best) > 1 and best[0] in fitting and not headers[best[0]].roles_named:
        raise InputError(
            f"The cells of {request.label} could be separated by {quoted(best[0])} or by {quoted(best[1])}. "
            "Say which with --separator."
        )
    return max(best, key=lambda separator: sum(len(row) > 1 for row in tables[separator]))


def split_rows(head: str, separator: str, quote: str) -> tuple[TextRows, list[int]]:
    """Return the first rows, and the number of lines before each of them and after the last."""
    if separator == " ":
        head = single_spaced(head)
    delimiter = as_one_character(separator)
    lines = io.StringIO(head.replace(separator, delimiter), newline="\n")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, quotechar=quote or None)
    rows = []
    lines_before = [0]
    with _cells_as_long_as(len(head)):
        for row in islice(reader, HEAD_ROWS):
            rows.append([cell.strip() for cell in row])
            lines_before.append(reader.line_num)
    return rows, lines_before


def as_one_character(separator: str) -> str:
    """Return the separator, or the character that stands in for it."""
    return STAND_IN if len(separator) > 1 else separator


def single_spaced(lines: str) -> str:
    r"""Turn columns that are aligned with spaces and tabs into columns one space apart.

    >>> single_spaced("  1 \t 2 \n 3   4\n")
    '1 2\n3 4\n'
    """
    lines = lines.replace("\t", " ")
    while "  " in lines:
        lines = lines.replace("  ", " ")
    return lines.replace(" \n", "\n").replace("\n ", "\n").strip(" ")


@contextmanager
def _cells_as_long_as(characters: int) -> Iterator[None]:
    """Raise the csv module's limit on a cell if it is lower, and put it back: the whole process shares it."""
    with _FIELD_LIMIT_LOCK:
        before = csv.field_size_limit()
        csv.field_size_limit(max(before, characters))
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _checked_separator(given: str) -> str:
    separator = MARK_BY_NAME.get(given.lower(), given)
    if not 1 <= len(separator.encode()) <= MAX_SEPARATOR_BYTES or set(separator) & set('"\r\n\0'):
        raise InputError(f"{quoted(separator)} cannot be a separator. Try one of {', '.join(MARK_BY_NAME)}.")
    return separator


def _fits(rows: TextRows, *, allow_title: bool) -> bool:
    """Say whether the rows have one width of two cells or more, leaving room for a few faults."""
    widths = [len(row) for row in rows if filled(row)]
    if not widths:
        return False
    usual_width = mode(reversed(widths))  # On a tie the later rows win, since titles come first.
    if usual_width < 2:
        return False
    if allow_title:
        widths = widths[widths.index(usual_width) :]
    lines = sum(1 for row in rows if row)
    if len(widths) == 1 and lines > 3:  # A single row under so many titles is chance.
        return False
    return widths.count(usual_width) >= REGULAR_SHARE * len(widths)


def _cuts_lists(rows: TextRows) -> bool:
    """Say whether most rows are divided inside square brackets, as a comma divides 1;[11,12]."""
    cut = [row for row in rows if any(cell.count("[") != cell.count("]") for cell in row)]
    return len(cut) > len(rows) / 2


def _only_decimal_commas(rows: TextRows) -> bool:
    """Say whether every comma lies in a number, and none in the first column, which holds ids."""
    return all(
        place > 0 and NUMBER.fullmatch(cell)
        for row in rows
        if filled(row) > 1
        for place, cell in enumerate(row)
        if "," in cell
    )
