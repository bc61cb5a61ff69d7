"""Find what separates the cells of a text file."""

import importlib.util
import io
from itertools import islice
from statistics import mode
from typing import Any

from geofair_db.errors import InputError
from geofair_db.reading.heading import HEAD_ROWS, NUMBER, Rows, filled, named_header
from geofair_db.reading.request import Request
from geofair_db.text import quoted

SEPARATORS = (",", ";", "\t", "|", "::", " ")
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
    lines = io.StringIO(head.replace(separator, STAND_IN) if len(separator) > 1 else head, newline="\n")
    reader = _csv.reader(
        lines,
        delimiter=STAND_IN if len(separator) > 1 else separator,
        skipinitialspace=True,
        quoting=_csv.QUOTE_MINIMAL if quote else _csv.QUOTE_NONE,
    )
    rows, starts = [], [0]
    try:
        for row in islice(reader, HEAD_ROWS):
            rows.append([cell.strip() for cell in row])
            starts.append(reader.line_num)
    except _csv.Error:  # The parser of the whole file says what is wrong with this row, if anything is.
        pass
    return rows, starts


def find_separator(head: str, quote: str, request: Request) -> str:
    """Return the separator under which a header shows, or else the one that fits every row."""
    if (given := request.options.get("separator")) is not None:
        given = BY_NAME.get(given.lower(), given)
        if not 1 <= len(given.encode()) <= 4 or set(given) & set('"\r\n\0'):
            raise InputError(f"{quoted(given)} cannot be a separator. Try one of {', '.join(BY_NAME)}.")
        return given
    tables = {each: split_rows(head, each, quote)[0] for each in SEPARATORS if each in head or each == ","}
    if request.options.get("header") is not False:
        headers = {each: named_header(rows, request.roles) for each, rows in tables.items()}
        # Spaces also divide a title or a name such as "User Name", so they must fit the rows as well.
        if " " in tables and not _fits(tables[" "][headers[" "][1] :], every=True):
            del headers[" "]
        best = max(headers, key=lambda each: (headers[each][0], each != " ", _fits(tables[each])))
        if headers[best][0]:
            return best
    fitting = [each for each, rows in tables.items() if _fits(rows)]
    if " " in fitting and _fits(tables[" "], every=True):
        fitting = [each for each in fitting if _fits(tables[each], every=True)]
    if len(fitting) > 1 and " " in fitting:
        aligned = fitting == [",", " "] and _only_decimal_commas(tables[" "])
        fitting = [" "] if aligned else fitting[:-1]
    for rare_in_cells in ("\t", "::"):
        if rare_in_cells in fitting:
            return rare_in_cells
    if len(fitting) > 1 and fitting[0] == "," and _only_decimal_commas(tables[fitting[1]]):
        del fitting[0]
    if len(fitting) > 1:
        raise InputError(
            f"The cells of {request.label} could be separated by {quoted(fitting[0])} or by "
            f"{quoted(fitting[1])}. Say which with --separator."
        )
    if fitting:
        return fitting[0]
    return max(
        (each for each in tables if each != " "), key=lambda each: sum(len(row) > 1 for row in tables[each])
    )


def _fits(rows: Rows, *, every: bool = False) -> bool:
    """Say whether the rows have one width, leaving room for a title and a few faults."""
    widths = [len(row) for row in rows if filled(row)]
    if not widths or (usual := mode(reversed(widths))) < 2:
        return False
    widths = widths if every else widths[widths.index(usual) :]
    return widths.count(usual) >= 0.9 * len(widths) and (len(widths) > 1 or sum(map(bool, rows)) < 4)


def _only_decimal_commas(rows: Rows) -> bool:
    cells = [
        (place, cell) for row in rows if filled(row) > 1 for place, cell in enumerate(row) if "," in cell
    ]
    return all(place and NUMBER.fullmatch(cell) for place, cell in cells)
