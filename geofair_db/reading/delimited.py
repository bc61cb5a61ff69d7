"""Read separated text with DuckDB's parser. Its sniffer stays off: it drops rows and zeros silently."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import duckdb
import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.reading import quoting
from geofair_db.reading.decoding import Text, stretches
from geofair_db.reading.heading import Heading, find_heading, lines_to_skip
from geofair_db.reading.request import Part, Request, in_blocks
from geofair_db.reading.scratch import exact_path, parser
from geofair_db.reading.separators import find_separator, single_spaced, split_rows
from geofair_db.store.sqltext import literal
from geofair_db.text import counted, quoted

END = "\x04"
BAD_QUOTE = "has a quote that is not closed, or text after a closing quote"


def parts(text: Text, scratch: Path, request: Request) -> Iterator[Part]:
    """Yield the file's one part."""
    skip, label, quote = lines_to_skip(request), request.label, quoting.quote_mark(request)
    head = "".join(text.head.split("\n", skip)[skip:])
    if declared := re.match(r'"?sep=(.)"?\n', head):  # Excel's way to name the separator.
        request = replace(request, options={"separator": declared[1], **request.options})
        skip, head = skip + 1, head[declared.end() :]
    separator = find_separator(head, quote, request)
    rows, starts = split_rows(head, separator, quote)
    heading = find_heading(rows, request)
    skip += starts[heading.first_row]
    quotes = quoting.find_quoting(text, skip, separator, heading.width, request)
    # DuckDB's own `skip` would count a quoted title of two lines as one.
    file, copied = (
        text.file,
        quotes.spans or separator == " " or any(line.count('"') % 2 for line in text.head.split("\n")[:skip]),
    )
    if copied:
        with (file := scratch / "rewritten").open("wb") as copy:
            copy.writelines(
                map(single_spaced if separator == " " else bytes, stretches(text.file, label, skip))
            )
            # DuckDB drops all that follows an unclosed quote without an error, so a last line marks the end.
            copy.write(f"\n{separator.join([END] * heading.width)}\n".encode())
    # With bound parameters DuckDB would hold the whole result before handing over the first row.
    query = f"""
        select {", ".join(f'c{pick.place} as "{key}"' for key, pick in heading.picks.items())}
        from read_csv(
            {exact_path(file)}, auto_detect = false, header = false, skip = {0 if copied else skip},
            delim = {literal(separator)}, quote = '{quotes.quote}', escape = '{quotes.escape}',
            comment = '', new_line = '\\n', null_padding = true, parallel = {not quotes.spans},
            compression = 'none', hive_partitioning = false, max_line_size = {limits.MAX_LINE_BYTES + 2},
            columns = {{{", ".join(f"c{place}: 'varchar'" for place in range(heading.width))}}}
        )
    """
    with parser() as con:
        blocks = _blocks(con, query, heading, label, skip if copied else 0)
        yield Part(label, heading.picks, _to_the_end(blocks, label, copied, quotes.doubt))


def _to_the_end(
    blocks: Iterator[pl.DataFrame], label: str, marked: bool, doubt: str | None
) -> Iterator[pl.DataFrame]:
    """Yield the rows without the mark at their end. A fault of the parse is named before a doubt."""
    held, rows = pl.DataFrame(), 0
    for block in filter(len, blocks):
        if not doubt:
            yield held
        held, rows = block, rows + block.height
    if marked and (held.is_empty() or held[-1, 0] != END):
        raise InputError(
            f"In {label}, data row {max(rows, 1):,} or the next {BAD_QUOTE}. {quoting.REMEDY} "
            "Nothing was written."
        )
    if doubt:
        raise InputError(doubt)
    yield held[:-1] if marked else held


def _blocks(
    con: duckdb.DuckDBPyConnection, query: str, heading: Heading, label: str, lines_before: int
) -> Iterator[pl.DataFrame]:
    names = [(key, heading.header[pick.place]) for key, pick in heading.picks.items() if heading.header]
    try:
        for block in in_blocks(pl.scan_arrow_c_stream(con.sql(query))):
            # Files that were joined end to end have a header at each joint.
            joint = any((block[key] == name).any() for key, name in names[:1])
            yield (
                block.remove(pl.col(key).str.strip_chars() == name for key, name in names) if joint else block
            )
    except (duckdb.Error, pl.exceptions.PolarsError) as error:
        if not (found := re.search(r"Line: (\d+)\s+Original Line: (.*)", str(error))):
            raise
        if "Expected Number of Columns" in str(error):
            fault = f"has more than the table's {counted(heading.width, 'cell')}"
            remedy = "Put quotes around a cell that holds the separator, or name another with --separator."
        elif "Maximum line size" in str(error):
            fault = f"starts a row of more than {limits.MAX_LINE_BYTES:,} bytes, which is the limit"
            remedy = f"Look for a quote that is not closed. {quoting.REMEDY}"
        elif "Invalid unicode" in str(error):
            fault = "is not UTF-8, although earlier lines are"
            remedy = "Save the whole file in one encoding, or name it with --encoding."
        else:
            fault, remedy = BAD_QUOTE, quoting.REMEDY
        raise InputError(
            f"Line {int(found[1]) + lines_before} of {label} {fault}: {quoted(found[2])}. {remedy} "
            "Nothing was written."
        ) from error
