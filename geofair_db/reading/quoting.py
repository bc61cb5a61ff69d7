"""Say what the quotes in a text file do, and refuse those that could as well be plain characters."""

from dataclasses import dataclass

import polars as pl

from geofair_db.errors import InputError
from geofair_db.reading.decoding import Text
from geofair_db.reading.request import Request
from geofair_db.reading.separators import STAND_IN
from geofair_db.text import quoted

REMEDY = (
    "If quotes are plain characters here, as in IMDb's files, pass --quote none. Otherwise put quotes around "
    "the whole cell, and double each quote inside it."
)
# What a quoted cell holds, by the character that stands before a quote in it. {} is for more to leave out.
INSIDE = {'"': '(?:[^"{}]|"")*', "\\": r'(?:[^"\\{}]|\\.)*'}


@dataclass(frozen=True)
class Quoting:
    """`spans` says that a cell may run past its line. `doubt` is the refusal of a file with two readings."""

    quote: str = ""
    escape: str = ""
    spans: bool = False
    doubt: str | None = None


def quote_mark(request: Request) -> str:
    """Return the character that --quote asks for, which may be none."""
    given = request.options.get("quote")
    if given not in (None, "double", '"', "none", ""):
        raise InputError(f"--quote is double or none, not {quoted(given)}.")
    return "" if given in ("none", "") else '"'


def find_quoting(text: Text, skip: int, separator: str, width: int, request: Request) -> Quoting:
    """Look at every line after the first `skip`."""
    if not text.has_quotes or not quote_mark(request):
        return Quoting()
    line, inner = pl.col("line"), STAND_IN if len(separator) > 1 else separator
    lines = pl.scan_lines(text.file.resolve(), glob=False, row_index_name="no", row_index_offset=1)
    lines = lines.slice(skip)
    if inner != separator:
        lines = lines.with_columns(line.str.replace_all(separator, inner, literal=True))
    mark = f"\\x{{{ord(inner):x}}}"
    backslashed = lines.filter(line.str.contains('\\"', literal=True)).head(100).collect()["line"]
    escape = max(INSIDE, key=lambda escape: _well_formed(backslashed, mark, INSIDE[escape].format("")))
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
        "--quote double if they enclose a cell. Nothing was written."
    )
    unsettled = request.options.get("quote") is None and (share or 0) > 0.5
    return Quoting('"', escape, any_spans, doubt if unsettled else None)


def _well_formed(lines: pl.Series, mark: str, inside: str) -> int:
    cell = f'(?: *"{inside}" *|[^"{mark}][^{mark}]*|)'
    return int(lines.str.contains(f"^{cell}(?:{mark}{cell})*$").sum())
