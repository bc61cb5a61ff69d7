"""Read separated text with DuckDB's parser. Its sniffer stays off: it drops rows and zeros silently.

Polars' parser is no choice: it fails on a quote inside a cell, and says nothing of a row that is too long.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import duckdb
import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.ingest.columns.locating import places_of
from geofair_db.ingest.formats import dialect
from geofair_db.ingest.formats.decoding import TextFile, pieces
from geofair_db.ingest.formats.frames import SourcePart, exact_path, in_blocks, scratch
from geofair_db.ingest.formats.heading import FENCE, Heading, find_heading, lines_to_skip
from geofair_db.ingest.request import ReadRequest
from geofair_db.store.sqltext import literal
from geofair_db.text import counted, quoted

END = "\x04"
BAD_QUOTE = "has a quote that is not closed, or text after a closing quote"
REMEDY = (
    "If quotes are plain characters here, as in IMDb's files, pass --quote none. Otherwise put quotes around "
    "the whole cell, and double each quote inside it."
)


def part(text: TextFile, folder: Path, request: ReadRequest) -> SourcePart:
    """Find the separator and the header in the first lines, and what the quotes do in all of them."""
    skip, label, quote = lines_to_skip(request), request.label, dialect.quote_mark(request)
    head = "".join(text.head.split("\n", skip)[skip:])
    if declared := re.match(r'"?sep=(.)"?\n', head):  # Excel's way to name the separator.
        request = replace(request, options={"separator": declared[1], **request.options})
        skip, head = skip + 1, head[declared.end() :]
    separator = dialect.find_separator(head, quote, request)
    rows, starts = dialect.split_rows(head, separator, quote)
    heading = find_heading(rows, request)
    picks, skip = heading.locate(request), skip + starts[heading.first_row]
    quotes = dialect.find_quoting(text, skip, separator, heading.width, request)
    # DuckDB's own `skip` would count a quoted title of two lines as one.
    odd_title = any(line.count('"') % 2 for line in text.head.split("\n", skip)[:skip])
    copied = quotes.spans or separator == " " or odd_title
    file = _rewritten(text.file, folder, skip, separator, heading.width) if copied else text.file
    # With bound parameters DuckDB would hold the whole result before handing over the first row.
    query = f"""
        select {", ".join(f"c{place}" for place in places_of(picks))} from read_csv(
            {exact_path(file)}, auto_detect = false, header = false, skip = {0 if copied else skip},
            delim = {literal(separator)}, quote = '{quotes.quote}', escape = '{quotes.escape}',
            comment = '', new_line = '\\n', null_padding = true, parallel = {not quotes.spans},
            compression = 'none', hive_partitioning = false, max_line_size = {limits.MAX_LINE_BYTES + 2},
            columns = {{{", ".join(f"c{place}: 'varchar'" for place in range(heading.width))}}}
        )
    """

    def blocks() -> Iterator[pl.DataFrame]:
        count, ended = 0, not copied
        try:
            for block in in_blocks(scratch().sql(query)):
                count, ended = count + block.height, not copied or block[-1, 0] == END
                if not quotes.doubt:  # A fault of the parse is named before a doubt.
                    yield _only_data(block[:-1] if copied and ended else block, heading, label)
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            _explain(str(error), heading.width, label, skip if copied else 0)
            raise
        if not ended:
            where = f"In {label}, data row {max(count, 1):,} or the next"
            raise InputError(f"{where} {BAD_QUOTE}. {REMEDY}")
        if quotes.doubt:
            raise InputError(quotes.doubt)

    return SourcePart(label, picks, blocks())


def _rewritten(file: Path, folder: Path, skip: int, separator: str, width: int) -> Path:
    """Copy the rows, and add one to mark the end: DuckDB drops all that follows an unclosed quote."""
    with file.open(encoding="latin-1") as text, (folder / "rewritten").open("wb") as copy:
        list(islice(text, skip))
        for piece in pieces(text):
            copy.write((dialect.single_spaced(piece) if separator == " " else piece).encode("latin-1"))
        copy.write(f"\n{separator.join([END] * width)}\n".encode())
    return folder / "rewritten"


def _only_data(block: pl.DataFrame, heading: Heading, label: str) -> pl.DataFrame:
    """Leave out the header at each joint of files that were joined end to end, and a closing fence."""
    first = block.to_series()
    if first.name == "c0" and len(fences := (first == FENCE).arg_true()):
        cells = (cell for row in block[fences[0] :].iter_rows() for cell in row if cell and cell.strip())
        if after := next(islice(cells, 1, None), None):
            raise InputError(
                f"{label} goes on after a Markdown fence, with {quoted(after)}. Keep only the table."
            )
        block = block[: fences[0]]
    if heading.names and (first == heading.names[int(first.name[1:])]).any():
        return block.remove(pl.col(c).str.strip_chars() == heading.names[int(c[1:])] for c in block.columns)
    return block


def _explain(error: str, width: int, label: str, lines_before: int) -> None:
    faults = {
        "Expected Number of Columns": (
            f"has more than the table's {counted(width, 'cell')}",
            "Put quotes around a cell that holds the separator, or name another with --separator.",
        ),
        "Maximum line size": (
            f"starts a row of more than {limits.MAX_LINE_BYTES:,} bytes, which is the limit",
            f"Look for a quote that is not closed. {REMEDY}",
        ),
        "Invalid unicode": (
            "is not UTF-8, although earlier lines are",
            "Save the whole file in one encoding, or name it with --encoding.",
        ),
    }
    if found := re.search(r"Line: (\d+)\s+Original Line: (.*)", error):
        fault, remedy = next((faults[sign] for sign in faults if sign in error), (BAD_QUOTE, REMEDY))
        where = f"Line {int(found[1]) + lines_before} of {label}"
        raise InputError(f"{where} {fault}: {quoted(found[2])}. {remedy}")
