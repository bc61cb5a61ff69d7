"""Find what the quotes in a text file do, from all of its lines.

Most files use quotes to enclose a cell. In some, such as IMDb's, a quote is a plain character, and a parser
that took it for the start of a cell would swallow the cells and rows that follow.
"""

from dataclasses import dataclass

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.formats.decoding import TextFile
from geofair_db.ingest.formats.separators import as_one_character
from geofair_db.ingest.request import ReadRequest
from geofair_db.text import quoted

QUOTE = '"'
BACKSLASH = "\\"


@dataclass(frozen=True)
class Quoting:
    """How to parse the quotes of a file. By default they are plain characters."""

    quote: str = ""
    # What stands before a quote inside a quoted cell.
    escape: str = ""
    # Whether a quoted cell may run past the end of its line.
    spans_lines: bool = False
    # The refusal that is due if the file can be read in two ways.
    ambiguity: str | None = None


def quote_mark(request: ReadRequest) -> str:
    """Return the character that --quote asks for, which may be none."""
    given = request.options.get("quote")
    if given not in (None, "double", QUOTE, "none", ""):
        raise InputError(f"--quote must be double or none, not {quoted(given)}.")
    return "" if given in ("none", "") else QUOTE


def find_quoting(text: TextFile, skip: int, separator: str, width: int, request: ReadRequest) -> Quoting:
    """Look at every line after the first `skip`, in a file whose rows have `width` cells."""
    if QUOTE not in text.special_characters or not quote_mark(request):
        return Quoting()
    line = pl.col("line")
    lines = pl.scan_lines(text.file.resolve(), glob=False, row_index_name="number", row_index_offset=1)
    lines = lines.slice(skip)
    delimiter = as_one_character(separator)
    if delimiter != separator:
        lines = lines.with_columns(line.str.replace_all(separator, delimiter, literal=True))
    mark = f"\\x{{{ord(delimiter):x}}}"  # The delimiter, as it can stand anywhere in a pattern.
    escape = _likelier_escape(lines, mark) if BACKSLASH in text.special_characters else QUOTE

    opening_quote = rf'(?:^|{mark})\s*"'
    swallows_an_end = line.str.contains(opening_quote + _inside_quotes(escape, mark) + f"(?:{mark}|$)")
    spans_lines = line.str.contains(opening_quote + _inside_quotes(escape) + "$")

    def is_whole_row(column: str) -> pl.Expr:
        separators = pl.col(column).str.count_matches(delimiter, literal=True)
        return (separators == width - 1).fill_null(True)

    # A quote is in doubt where it joins cells or lines that would be whole rows without it.
    in_doubt = is_whole_row("line") & (~spans_lines | is_whole_row("next_line"))
    any_spans, share_in_doubt, first_in_doubt = (
        lines.with_columns(next_line=line.shift(-1))
        .filter(swallows_an_end)
        .with_columns(in_doubt=in_doubt)
        .select(spans_lines.any(), pl.col("in_doubt").mean(), pl.col("number").filter("in_doubt").first())
        .collect(engine="streaming")
        .row(0)
    )
    ambiguity = None
    if request.options.get("quote") is None and (share_in_doubt or 0) > 0.5:
        ambiguity = (
            f"The quotes in line {first_in_doubt} of {request.label} can be read in two ways, which give "
            "different cells or rows. "
            "Pass --quote none if quotes are plain characters here, as in IMDb's files, "
            "or --quote double if they enclose a cell."
        )
    return Quoting(QUOTE, escape, any_spans, ambiguity)


def _inside_quotes(escape: str, stop_at: str = "") -> str:
    """Return a pattern for the inside of a quoted cell: ordinary characters, and escaped ones."""
    if escape == QUOTE:
        return f'(?:[^"{stop_at}]|"")*'
    return rf'(?:[^"\\{stop_at}]|\\.)*'


def _likelier_escape(lines: pl.LazyFrame, mark: str) -> str:
    """Return a quote or a backslash, by which of them leaves more lines well formed."""
    sample = lines.filter(pl.col("line").str.contains('\\"', literal=True)).head(100).collect()["line"]

    def well_formed_lines(escape: str) -> int:
        quoted_cell = f' *"{_inside_quotes(escape)}" *'
        bare_cell = f'[^"{mark}][^{mark}]*'
        cell = f"(?:{quoted_cell}|{bare_cell}|)"
        return int(sample.str.contains(f"^{cell}(?:{mark}{cell})*$").sum())

    return max((QUOTE, BACKSLASH), key=well_formed_lines)
