"""Read separated text with DuckDB's parser. Its sniffer stays off: it drops rows and zeros silently."""

import glob
import re
from collections.abc import Iterator
from dataclasses import replace

import duckdb
import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.reading.decoding import Text
from geofair_db.reading.heading import Heading, find_heading
from geofair_db.reading.request import Part, Request, in_blocks
from geofair_db.reading.scratch import scratch_connection
from geofair_db.reading.separators import find_escape, find_separator, single_spaced, split_rows
from geofair_db.text import counted, quoted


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
    if not heading.places:
        yield Part(request.label, {}, ())
        return
    if separator == " ":
        text = text.rewritten(single_spaced)
    with scratch_connection() as con:
        cells = _cells(con, text, separator, skip + starts[heading.first_row], heading)
        yield Part(request.label, heading.headers, _blocks(cells, heading, request.label))


def lines_to_skip(request: Request) -> int:
    """Return the value of --skip."""
    skip = request.options.get("skip") or 0
    if not isinstance(skip, int) or not 0 <= skip <= 10_000:
        raise InputError(f"--skip is a number of lines from 0 to 10,000, not {quoted(skip)}.")
    return skip


def _cells(
    con: duckdb.DuckDBPyConnection, text: Text, separator: str, skip: int, heading: Heading
) -> duckdb.DuckDBPyRelation:
    return con.sql(
        f"""
        select {", ".join(f'c{place} as "{role}"' for role, place in heading.places.items())}
        from read_csv(
            $file, auto_detect = false, header = false, skip = $skip, delim = $separator, quote = '"',
            escape = $escape, comment = '', new_line = '\\n', null_padding = true, parallel = $parallel,
            compression = 'none', hive_partitioning = false, max_line_size = {limits.MAX_LINE_BYTES + 2},
            columns = {{{", ".join(f"c{place}: 'varchar'" for place in range(heading.width))}}}
        )
        """,
        params={
            "file": glob.escape(str(text.file.resolve())),
            "skip": skip,
            "separator": separator,
            "escape": find_escape(text.backslashed, separator),
            "parallel": not text.has_quotes,
        },
    )


def _blocks(cells: duckdb.DuckDBPyRelation, heading: Heading, label: str) -> Iterator[pl.DataFrame]:
    try:
        for block in in_blocks(pl.scan_arrow_c_stream(cells)):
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
        else:
            fault = "has a quote that is not closed, or text after a closing quote"
            remedy = "Put quotes around the whole cell, and double each quote inside it."
        raise InputError(
            f"Line {found[1]} of {label} {fault}: {quoted(found[2])}. {remedy} Nothing was written."
        ) from error


def _without_repeated_headers(block: pl.DataFrame, heading: Heading) -> pl.DataFrame:
    """Files that were joined end to end have a header at each joint."""
    first, header = next(iter(heading.headers.items()))
    if not (block[first] == header).any():
        return block
    return block.remove(pl.col(role).str.strip_chars() == name for role, name in heading.headers.items())
