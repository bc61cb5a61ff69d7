"""Read separated text with DuckDB's parser. Its sniffer stays off: it drops rows and zeros silently.

Polars' parser is no choice: it fails on a quote inside a cell, and says nothing of a row that is too long.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.ingest.formats.decoding import TextFile, pieces
from geofair_db.ingest.formats.frames import SourcePart, in_blocks
from geofair_db.ingest.formats.heading import FENCE, Heading, find_heading, lines_to_skip
from geofair_db.ingest.formats.quoting import Quoting, find_quoting, quote_mark
from geofair_db.ingest.formats.scratch import exact_path, scratch_connection
from geofair_db.ingest.formats.separators import find_separator, single_spaced, split_rows
from geofair_db.ingest.request import ReadRequest
from geofair_db.store.sqltext import literal
from geofair_db.text import counted, quoted

# Fills a last row that we add to a copy. DuckDB silently drops all that follows an unclosed quote, so the
# quotes were closed only if this row arrives.
END_MARK = "\x04"
# The line with which Excel names the separator, such as: sep=;
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\n')
BAD_QUOTE = "has a quote that is not closed, or text after a closing quote"
QUOTE_REMEDY = (
    "If quotes are plain characters here, as in IMDb's files, pass --quote none. Otherwise put quotes around "
    "the whole cell, and double each quote inside it."
)


@dataclass(frozen=True)
class _Format:
    """How a file is written. `skip` counts the lines above its first row of data."""

    separator: str
    quoting: Quoting
    heading: Heading
    skip: int


def part(text: TextFile, folder: Path, request: ReadRequest) -> SourcePart:
    """Find the separator and the header in the first lines, and what the quotes do in all of them."""
    skip = lines_to_skip(request)
    quote = quote_mark(request)
    head = "".join(text.head.split("\n", skip)[skip:])
    if declared := SEPARATOR_LINE.match(head):
        request = replace(request, options={"separator": declared[1], **request.options})
        head = head[declared.end() :]
        skip += 1
    separator = find_separator(head, quote, request)
    rows, lines_before = split_rows(head, separator, quote)
    heading = find_heading(rows, request)
    locations = heading.locate(request)
    skip += lines_before[heading.first_row]
    form = _Format(separator, find_quoting(text, skip, separator, heading.width, request), heading, skip)
    copy = _copy_of_rows(text.file, form, folder / "rows") if _needs_copy(text, form) else None
    query = _select(copy or text.file, locations.places, form, skip=0 if copy else skip)
    return SourcePart(request.label, locations, _blocks(query, form, request.label, copied=bool(copy)))


def _needs_copy(text: TextFile, form: _Format) -> bool:
    """Most files are parsed where they lie, which spares writing them again."""
    # DuckDB's own `skip` would count a quoted title of two lines as one.
    titles = text.head.split("\n", form.skip)[: form.skip]
    title_spans_lines = any(line.count('"') % 2 for line in titles)
    return form.quoting.spans_lines or form.separator == " " or title_spans_lines


def _copy_of_rows(file: Path, form: _Format, target: Path) -> Path:
    """Copy the rows of data, one space apart if spaces separate them, and add the row of end marks."""
    with file.open(encoding="latin-1") as text, target.open("wb") as copy:  # Latin-1 keeps every byte.
        for _ in range(form.skip):
            text.readline()
        for piece in pieces(text):
            tidy = single_spaced(piece) if form.separator == " " else piece
            copy.write(tidy.encode("latin-1"))
        end_row = form.separator.join([END_MARK] * form.heading.width)
        copy.write(f"\n{end_row}\n".encode())
    return target


def _select(file: Path, places: list[int], form: _Format, *, skip: int) -> str:
    wanted = ", ".join(f"c{place}" for place in places)
    columns = ", ".join(f"c{place}: 'varchar'" for place in range(form.heading.width))
    # With bound parameters DuckDB would hold the whole result before handing over the first row.
    return f"""
        select {wanted} from read_csv(
            {exact_path(file)}, auto_detect = false, header = false, skip = {skip}, columns = {{{columns}}},
            delim = {literal(form.separator)}, new_line = '\\n', comment = '', null_padding = true,
            quote = {literal(form.quoting.quote)}, escape = {literal(form.quoting.escape)},
            parallel = {not form.quoting.spans_lines}, max_line_size = {limits.MAX_LINE_BYTES + 2},
            compression = 'none', hive_partitioning = false
        )
    """


def _blocks(query: str, form: _Format, label: str, *, copied: bool) -> Iterator[pl.DataFrame]:
    rows_read = 0
    saw_end_mark = False
    try:
        for block in in_blocks(scratch_connection().sql(query)):
            rows_read += block.height
            saw_end_mark = copied and block[-1, 0] == END_MARK
            # An ambiguous file is still parsed to its end, since a fault is the more useful thing to name.
            if not form.quoting.ambiguity:
                yield _only_data(block[:-1] if saw_end_mark else block, form.heading, label)
    except (duckdb.Error, pl.exceptions.PolarsError) as error:
        _refuse_bad_line(str(error), form.heading.width, label, lines_before=form.skip if copied else 0)
        raise
    if copied and not saw_end_mark:
        raise InputError(
            f"In {label}, data row {max(rows_read, 1):,} or the next {BAD_QUOTE}. {QUOTE_REMEDY}"
        )
    if form.quoting.ambiguity:
        raise InputError(form.quoting.ambiguity)


def _only_data(block: pl.DataFrame, heading: Heading, label: str) -> pl.DataFrame:
    """Leave out a closing Markdown fence, and the header at each joint of files that were joined."""
    if "c0" in block:
        block = _before_fence(block, label)
    if not heading.names:
        return block
    header_of = {column: heading.names[int(column.removeprefix("c"))] for column in block.columns}
    first = block.to_series()
    if not (first == header_of[first.name]).any():  # One comparison clears nearly every block.
        return block
    return block.remove(pl.col(column).str.strip_chars() == header for column, header in header_of.items())


def _before_fence(block: pl.DataFrame, label: str) -> pl.DataFrame:
    fences = (block["c0"] == FENCE).arg_true()
    if fences.is_empty():
        return block
    rest = (cell for row in block[fences[0] :].iter_rows() for cell in row if cell and cell.strip())
    next(rest)  # The fence itself.
    if after := next(rest, None):
        raise InputError(
            f"{label} goes on after a Markdown fence, with {quoted(after)}. Keep only the table."
        )
    return block[: fences[0]]


def _refuse_bad_line(error: str, width: int, label: str, *, lines_before: int) -> None:
    """Put DuckDB's complaint about a line into our words. Any other error is left to the caller."""
    line = re.search(r"Line: (?P<number>\d+)\s+Original Line: (?P<text>.*)", error)
    if not line:
        return
    if "Expected Number of Columns" in error:
        fault = f"has more than the table's {counted(width, 'cell')}"
        remedy = "Put quotes around a cell that holds the separator, or name another with --separator."
    elif "Maximum line size" in error:
        fault = f"starts a row of more than {limits.MAX_LINE_BYTES:,} bytes, which is the limit"
        remedy = f"Look for a quote that is not closed. {QUOTE_REMEDY}"
    elif "Invalid unicode" in error:
        fault = "is not UTF-8, although earlier lines are"
        remedy = "Save the whole file in one encoding, or name it with --encoding."
    else:
        fault = BAD_QUOTE
        remedy = QUOTE_REMEDY
    number = lines_before + int(line["number"])
    raise InputError(f"Line {number} of {label} {fault}: {quoted(line['text'])}. {remedy}")
