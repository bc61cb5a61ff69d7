"""Find what separates the cells of a text file, and what its quotes do."""

import importlib.util
import io
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import Any

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.roles import TextRows
from geofair_db.ingest.formats.decoding import TextFile
from geofair_db.ingest.formats.heading import HEAD_ROWS, NUMBER, filled, named_header
from geofair_db.ingest.request import MARK_BY_NAME, ReadRequest
from geofair_db.text import quoted

# Where several separators fit, the one that is rarest inside cells wins.
RARITY = {",": 1, ";": 1, "|": 1, "\t": 3, "::": 2, " ": 0}
# Stands for a separator of several characters, which Python's csv module cannot take.
STAND_IN = "\x1f"
# What a quoted cell holds, by the character that stands before a quote in it. {} is for more to leave out.
INSIDE = {'"': '(?:[^"{}]|"")*', "\\": r'(?:[^"\\{}]|\\.)*'}

# The csv module refuses long cells. Its limit is process-wide, so we raise it in an instance of our own.
_spec: Any = importlib.util.find_spec("_csv")
_csv = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_csv)
_csv.field_size_limit(2**30)


def single_spaced(lines: str) -> str:
    r"""Turn columns that are aligned with spaces and tabs into columns one space apart.

    >>> single_spaced("  1 \t 2 \n 3   4\n")
    '1 2\n3 4\n'
    """
    lines = lines.replace("\t", " ")
    while "  " in lines:
        lines = lines.replace("  ", " ")
    return lines.replace(" \n", "\n").replace("\n ", "\n").strip(" ")


def split_rows(head: str, separator: str, quote: str) -> tuple[TextRows, list[int]]:
    """Return the first rows, and the number of lines before each of them and after the last."""
    if separator == " ":
        head = single_spaced(head)
    mark = STAND_IN if len(separator) > 1 else separator
    lines = io.StringIO(head.replace(separator, mark), newline="\n")
    reader = _csv.reader(lines, delimiter=mark, skipinitialspace=True, quotechar=quote or None)
    rows, starts = [], [0]
    for row in islice(reader, HEAD_ROWS):
        rows.append([cell.strip() for cell in row])
        starts.append(reader.line_num)
    return rows, starts


def find_separator(head: str, quote: str, request: ReadRequest) -> str:
    """Return the separator under which a header shows, or else the one that fits every row."""
    if (given := request.options.get("separator")) is not None:
        given = MARK_BY_NAME.get(given.lower(), given)
        if not 1 <= len(given.encode()) <= 4 or set(given) & set('"\r\n\0'):
            raise InputError(f"{quoted(given)} cannot be a separator. Try one of {', '.join(MARK_BY_NAME)}.")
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


def _fits(rows: TextRows, *, every: bool = False) -> bool:
    """Say whether the rows have one width, leaving room for a title and a few faults."""
    widths = [len(row) for row in rows if filled(row)]
    if not widths or (usual := mode(reversed(widths))) < 2:
        return False
    widths = widths if every else widths[widths.index(usual) :]
    return widths.count(usual) >= 0.9 * len(widths) and (len(widths) > 1 or sum(map(bool, rows)) < 4)


def _only_decimal_commas(rows: TextRows) -> bool:
    cells = ((place, cell) for row in rows if filled(row) > 1 for place, cell in enumerate(row))
    return all(place and NUMBER.fullmatch(cell) for place, cell in cells if "," in cell)


@dataclass(frozen=True)
class Quoting:
    """`spans` says that a cell may run past its line. `doubt` is the refusal of a file with two readings."""

    quote: str = ""
    escape: str = ""
    spans: bool = False
    doubt: str | None = None


def quote_mark(request: ReadRequest) -> str:
    """Return the character that --quote asks for, which may be none."""
    given = request.options.get("quote")
    if given not in (None, "double", '"', "none", ""):
        raise InputError(f"--quote is double or none, not {quoted(given)}.")
    return "" if given in ("none", "") else '"'


def find_quoting(text: TextFile, skip: int, separator: str, width: int, request: ReadRequest) -> Quoting:
    """Look at every line after the first `skip`."""
    if '"' not in text.marks or not quote_mark(request):
        return Quoting()
    line, inner = pl.col("line"), STAND_IN if len(separator) > 1 else separator
    lines = pl.scan_lines(text.file.resolve(), glob=False, row_index_name="no", row_index_offset=1)
    lines = lines.slice(skip)
    if inner != separator:
        lines = lines.with_columns(line.str.replace_all(separator, inner, literal=True))
    mark = f"\\x{{{ord(inner):x}}}"
    escape = _escape(lines, mark) if "\\" in text.marks else '"'
    opens = rf'(?:^|{mark})\s*"'
    # A quoted cell swallows a separator or a line end, in lines that would be whole rows without quotes.
    swallows = line.str.contains(opens + INSIDE[escape].format(mark) + f"(?:{mark}|$)")
    spans = line.str.contains(opens + INSIDE[escape].format("") + "$")
    whole = pl.col("line", "next").str.count_matches(inner, literal=True).fill_null(width - 1) == width - 1
    doubtful = pl.col("whole_line") & (~spans | pl.col("whole_next"))
    suspects = (
        lines.with_columns(next=line.shift(-1)).filter(swallows).with_columns(whole.name.prefix("whole_"))
    )
    found = suspects.select(spans.any(), doubtful.mean(), pl.col("no").filter(doubtful).first())
    any_spans, share, number = found.collect(engine="streaming").row(0)
    doubt = (
        f"The quotes in line {number} of {request.label} could join cells or rows that would be whole "
        "without them. Pass --quote none if quotes are plain characters here, as in IMDb's files, or "
        "--quote double if they enclose a cell."
    )
    unsettled = request.options.get("quote") is None and (share or 0) > 0.5
    return Quoting('"', escape, any_spans, doubt if unsettled else None)


def _escape(lines: pl.LazyFrame, mark: str) -> str:
    """Return what stands before a quote inside a cell, by which choice leaves more lines well formed."""
    some = lines.filter(pl.col("line").str.contains('\\"', literal=True)).head(100).collect()["line"]
    cells = {
        escape: f'(?: *"{inside.format("")}" *|[^"{mark}][^{mark}]*|)' for escape, inside in INSIDE.items()
    }
    return max(
        cells, key=lambda escape: some.str.contains(f"^{cells[escape]}(?:{mark}{cells[escape]})*$").sum()
    )
