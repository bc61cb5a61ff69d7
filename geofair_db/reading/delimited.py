"""Read separated text with DuckDB's parser. Its sniffer stays off: it drops rows and zeros silently."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import duckdb
import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.reading.decoding import Text
from geofair_db.reading.heading import Heading, find_heading
from geofair_db.reading.request import Part, Request, in_blocks
from geofair_db.reading.scratch import exact_path, scratch_connection
from geofair_db.reading.separators import find_escape, find_separator, single_spaced, split_rows
from geofair_db.store.sqltext import literal
from geofair_db.text import counted, quoted

END = "\x04"
BAD_QUOTE = "has a quote that is not closed, or text after a closing quote"
QUOTE_REMEDY = "Put quotes around the whole cell, and double each quote inside it."


def parts(text: Text, request: Request) -> Iterator[Part]:
    """Yield the file's one part."""
    skip = lines_to_skip(request)
    head = "".join(text.head.split("\n", skip)[skip:])
    if declared := re.match(r'"?sep=(.)"?\n', head):  # Excel's way to name the separator.
        request = replace(request, options={"separator": declared[1], **request.options})
        skip, head = skip + 1, head[declared.end() :]
    separator = find_separator(head, request)
    rows, starts = split_rows(head, separator)
    heading = find_heading(rows, request)
    skip += starts[heading.first_row]
    # DuckDB drops all that follows an unclosed quote without an error, so a last line marks the end.
    copied = text.has_quotes or separator == " "
    last_line = separator.join([END] * heading.width)
    file = (
        text.rewritten(skip, single_spaced if separator == " " else bytes, last_line) if copied else text.file
    )
    with scratch_connection() as con:
        query = _query(file, 0 if copied else skip, separator, text, heading)
        blocks = _blocks(con, query, heading, request.label, skip if copied else 0)
        yield Part(request.label, heading.headers, _up_to_end(blocks, request.label) if copied else blocks)


def lines_to_skip(request: Request) -> int:
    """Return the value of --skip."""
    skip = request.options.get("skip") or 0
    if not isinstance(skip, int) or not 0 <= skip <= 10_000:
        raise InputError(f"--skip is a number of lines from 0 to 10,000, not {quoted(skip)}.")
    return skip


def _query(file: Path, skip: int, separator: str, text: Text, heading: Heading) -> str:
    # With bound parameters DuckDB would hold the whole result before handing over the first row.
    return f"""
        select {", ".join(f'c{place} as "{role}"' for role, place in heading.places.items())}
        from read_csv(
            {exact_path(file)}, auto_detect = false, header = false, skip = {skip},
            delim = {literal(separator)}, quote = '"', escape = '{find_escape(text.backslashed, separator)}',
            comment = '', new_line = '\\n', null_padding = true, parallel = {not text.has_quotes},
            compression = 'none', hive_partitioning = false, max_line_size = {limits.MAX_LINE_BYTES + 2},
            columns = {{{", ".join(f"c{place}: 'varchar'" for place in range(heading.width))}}}
        )
    """


def _up_to_end(blocks: Iterator[pl.DataFrame], label: str) -> Iterator[pl.DataFrame]:
    held, rows = pl.DataFrame(), 0
    for block in filter(len, blocks):
        yield held
        held, rows = block, rows + block.height
    if held.is_empty() or held[-1, 0] != END:
        raise InputError(
            f"In {label}, data row {max(rows, 1):,} or the next {BAD_QUOTE}. {QUOTE_REMEDY} "
            "Nothing was written."
        )
    yield held[:-1]


def _blocks(
    con: duckdb.DuckDBPyConnection, query: str, heading: Heading, label: str, lines_before: int
) -> Iterator[pl.DataFrame]:
    try:
        for block in in_blocks(pl.scan_arrow_c_stream(con.sql(query))):
            yield _without_repeated_headers(block, heading) if heading.named else block
    except (duckdb.Error, pl.exceptions.PolarsError) as error:
        if not (found := re.search(r"Line: (\d+)\s+Original Line: (.*)", str(error))):
            raise
        if "Expected Number of Columns" in str(error):
            fault = f"has more than the table's {counted(heading.width, 'cell')}"
            remedy = "Put quotes around a cell that holds the separator, or name another with --separator."
        elif "Maximum line size" in str(error):
            fault = f"starts a row of more than {limits.MAX_LINE_BYTES:,} bytes, which is the limit"
            remedy = "Look for a quote that is not closed."
        elif "Invalid unicode" in str(error):
            fault = "is not UTF-8, although earlier lines are"
            remedy = "Save the whole file in one encoding, or name it with --encoding."
        else:
            fault, remedy = BAD_QUOTE, QUOTE_REMEDY
        raise InputError(
            f"Line {int(found[1]) + lines_before} of {label} {fault}: {quoted(found[2])}. {remedy} "
            "Nothing was written."
        ) from error


def _without_repeated_headers(block: pl.DataFrame, heading: Heading) -> pl.DataFrame:
    """Files that were joined end to end have a header at each joint."""
    first, header = next(iter(heading.headers.items()))
    if not (block[first] == header).any():
        return block
    return block.remove(pl.col(role).str.strip_chars() == name for role, name in heading.headers.items())
