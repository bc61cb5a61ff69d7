"""Find what separates the cells of a text file."""

import importlib.util
import io
from itertools import islice
from statistics import mode
from typing import Any

from geofair_db.errors import InputError
from geofair_db.reading.heading import HEAD_ROWS, NUMBER, filled, named_header
from geofair_db.reading.request import Request
from geofair_db.reading.roles import Rows
from geofair_db.text import quoted

# Where several separators fit, the one that is rarest inside cells wins.
RARITY = {",": 1, ";": 1, "|": 1, "\t": 3, "::": 2, " ": 0}
BY_NAME = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
# Stands for a separator of several characters, which Python's csv module cannot take.
STAND_IN = "\x1f"

# The csv module refuses long cells. Its limit is process-wide, so we raise it in an instance of our own.
_spec: Any = importlib.util.find_spec("_csv")
_csv = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_csv)
_csv.field_size_limit(2**30)


def single_spaced(lines: bytes) -> bytes:
    r"""Turn columns that are aligned with spaces and tabs into columns one space apart.

    >>> single_spaced(b"  1 \t 2 \n 3   4\n")
    b'1 2\n3 4\n'
    """
    lines = lines.replace(b"\t", b" ")
    while b"  " in lines:
        lines = lines.replace(b"  ", b" ")
    return lines.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")


def split_rows(head: str, separator: str, quote: str) -> tuple[Rows, list[int]]:
    """Return the first rows, and the number of lines before each of them and after the last."""
    if separator == " ":
        head = single_spaced(head.encode()).decode()
    mark = STAND_IN if len(separator) > 1 else separator
    lines = io.StringIO(head.replace(separator, mark), newline="\n")
    reader = _csv.reader(lines, delimiter=mark, skipinitialspace=True, quotechar=quote or None)
    rows, starts = [], [0]
    for row in islice(reader, HEAD_ROWS):
        rows.append([cell.strip() for cell in row])
        starts.append(reader.line_num)
    return rows, starts


def find_separator(head: str, quote: str, request: Request) -> str:
    """Return the separator under which a header shows, or else the one that fits every row."""
    if (given := request.options.get("separator")) is not None:
        given = BY_NAME.get(given.lower(), given)
        if not 1 <= len(given.encode()) <= 4 or set(given) & set('"\r\n\0'):
            raise InputError(f"{quoted(given)} cannot be a separator. Try one of {', '.join(BY_NAME)}.")
        return given
    tables = {each: split_rows(head, each, quote)[0] for each in RARITY if each in head or each == ","}
    headers = {each: named_header(rows, request) for each, rows in tables.items()}
    # Spaces also divide a title or a name such as "User Name", so they must fit every row.
    if " " in tables and not _fits(tables[" "][headers[" "][1] :], every=True):
        del tables[" "]
    fitting = {each for each, rows in tables.items() if _fits(rows[headers[each][1] :], every=" " in tables)}
    if any(_only_decimal_commas(tables[each]) for each in fitting - {","}):
        fitting.discard(",")
    merit = {each: (headers[each][0], each in fitting and RARITY[each] + 1) for each in tables}
    best = [each for each in tables if merit[each] == max(merit.values())]
    if best[1:] and best[0] in fitting and not headers[best[0]][0]:
        raise InputError(
            f"The cells of {request.label} could be separated by {quoted(best[0])} or by {quoted(best[1])}. "
            "Say which with --separator."
        )
    return max(best, key=lambda each: sum(len(row) > 1 for row in tables[each]))


def _fits(rows: Rows, *, every: bool = False) -> bool:
    """Say whether the rows have one width, leaving room for a title and a few faults."""
    widths = [len(row) for row in rows if filled(row)]
    if not widths or (usual := mode(reversed(widths))) < 2:
        return False
    widths = widths if every else widths[widths.index(usual) :]
    return widths.count(usual) >= 0.9 * len(widths) and (len(widths) > 1 or sum(map(bool, rows)) < 4)


def _only_decimal_commas(rows: Rows) -> bool:
    cells = ((place, cell) for row in rows if filled(row) > 1 for place, cell in enumerate(row))
    return all(place and NUMBER.fullmatch(cell) for place, cell in cells if "," in cell)
