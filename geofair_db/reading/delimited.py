"""Read separated text with DuckDB's parser. Its sniffer stays off: it drops rows and zeros silently."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import duckdb
import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.reading import quoting, scratch
from geofair_db.reading.decoding import Text, stretches
from geofair_db.reading.heading import Heading, find_heading, lines_to_skip
from geofair_db.reading.request import Part, Request, in_blocks
from geofair_db.reading.separators import find_separator, single_spaced, split_rows
from geofair_db.store.sqltext import literal
from geofair_db.text import counted, quoted

END = "\x04"
BAD_QUOTE = "has a quote that is not closed, or text after a closing quote"


def part(text: Text, folder: Path, request: Request) -> Part:
    """Find the separator and the header in the first lines, and what the quotes do in all of them."""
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
    odd_title = any(line.count('"') % 2 for line in text.head.split("\n")[:skip])
    file = text.file
    if copied := quotes.spans or separator == " " or odd_title:
        with (file := folder / "rewritten").open("wb") as copy:
            copy.writelines(
                map(single_spaced if separator == " " else bytes, stretches(text.file, label, skip))
            )
            # DuckDB drops all that follows an unclosed quote without an error, so a last line marks the end.
            copy.write(f"\n{separator.join([END] * heading.width)}\n".encode())
    # With bound parameters DuckDB would hold the whole result before handing over the first row.
    query = f"""
        from read_csv(
            {scratch.exact_path(file)}, auto_detect = false, header = false, skip = {0 if copied else skip},
            delim = {literal(separator)}, quote = '{quotes.quote}', escape = '{quotes.escape}',
            comment = '', new_line = '\\n', null_padding = true, parallel = {not quotes.spans},
            compression = 'none', hive_partitioning = false, max_line_size = {limits.MAX_LINE_BYTES + 2},
            columns = {{{", ".join(f"c{place}: 'varchar'" for place in range(heading.width))}}}
        )
    """

    def read(places: list[int]) -> Iterator[pl.DataFrame]:
        count, ended = 0, not copied
        try:
            wanted = scratch.connect().sql(f"select {', '.join(f'c{at}' for at in places)} {query}")
            for block in filter(len, in_blocks(wanted)):
                count, ended = count + block.height, not copied or block[-1, 0] == END
                if not quotes.doubt:  # A fault of the parse is named before a doubt.
                    yield _without_headers(block[:-1] if copied and ended else block, heading)
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            _explain(str(error), heading.width, label, skip if copied else 0)
            raise
        if not ended:
            where = f"In {label}, data row {max(count, 1):,} or the next"
            raise InputError(f"{where} {BAD_QUOTE}. {quoting.REMEDY} Nothing was written.")
        if quotes.doubt:
            raise InputError(quotes.doubt)

    return heading.part(label, read)


def _without_headers(block: pl.DataFrame, heading: Heading) -> pl.DataFrame:
    """Files that were joined end to end have a header at each joint."""
    names = [(column, heading.names[int(column[1:])]) for column in block.columns if heading.names]
    if any((block[column] == name).any() for column, name in names[:1]):
        return block.remove(pl.col(column).str.strip_chars() == name for column, name in names)
    return block


def _explain(error: str, width: int, label: str, lines_before: int) -> None:
    faults = {
        "Expected Number of Columns": (
            f"has more than the table's {counted(width, 'cell')}",
            "Put quotes around a cell that holds the separator, or name another with --separator.",
        ),
        "Maximum line size": (
            f"starts a row of more than {limits.MAX_LINE_BYTES:,} bytes, which is the limit",
            f"Look for a quote that is not closed. {quoting.REMEDY}",
        ),
        "Invalid unicode": (
            "is not UTF-8, although earlier lines are",
            "Save the whole file in one encoding, or name it with --encoding.",
        ),
    }
    if found := re.search(r"Line: (\d+)\s+Original Line: (.*)", error):
        fault, remedy = next((faults[sign] for sign in faults if sign in error), (BAD_QUOTE, quoting.REMEDY))
        where = f"Line {int(found[1]) + lines_before} of {label}"
        raise InputError(f"{where} {fault}: {quoted(found[2])}. {remedy} Nothing was written.")
