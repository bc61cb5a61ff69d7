"""Read the one sheet of a workbook that holds the table."""

import gzip
import lzma
import re
import zipfile
import zlib
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.ingest.columns.cells import as_text
from geofair_db.ingest.columns.roles import TextRows
from geofair_db.ingest.formats.frames import SourcePart
from geofair_db.ingest.formats.heading import HEAD_ROWS, find_heading, lines_to_skip, named_header
from geofair_db.ingest.request import ReadRequest
from geofair_db.text import quoted

if TYPE_CHECKING:
    from fastexcel import ExcelReader

# What unpacking raises, for a workbook as for any packed file.
DAMAGED = (EOFError, RuntimeError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError)


def part(file: Path, request: ReadRequest) -> SourcePart:
    """Return the sheet's cells, with numbers and dates as they are held rather than as they are shown."""
    import fastexcel

    skip = lines_to_skip(request)
    try:
        _check_size(file, request.label)
        book = fastexcel.read_excel(file.read_bytes())
        sheet, head = _choose_sheet(book, skip, request)
        heading = find_heading(head, request)
        has_data = len(head) > heading.first_row
        cells = _cells(book, sheet, skip + heading.first_row) if has_data else pl.DataFrame()
    except (fastexcel.FastExcelError, ValueError, *DAMAGED) as error:
        raise InputError(f"Cannot read the workbook {request.label}: {quoted(error)}.") from error
    return SourcePart(request.label, heading.locate(request), [cells] if cells.height else [])


def _cells(book: "ExcelReader", sheet: str, skip: int) -> pl.DataFrame:
    load = partial(book.load_sheet, sheet, header_row=None, skip_rows=skip, schema_sample_rows=None)
    columns = pl.DataFrame(load()).get_columns()
    # In a column that also holds text, the library rounds numbers to nine decimals.
    if any(cells.dtype == pl.String for cells in columns):
        for place, (cells, floats) in enumerate(
            zip(columns, pl.DataFrame(load(dtypes="float")), strict=True)
        ):
            if cells.dtype == pl.String:
                rounded = (cells.cast(pl.Float64, strict=False) != floats).fill_null(False)
                columns[place] = floats.cast(pl.String).zip_with(rounded, cells)
    return pl.DataFrame({f"c{place}": cells for place, cells in enumerate(columns)})


def _check_size(file: Path, label: str) -> None:
    with zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{label} unpacks to more than {limits.MAX_WORKBOOK_BYTES // 2**20:,} MiB, the limit for a "
                "workbook. Save the table as CSV."
            )
        # The library sets aside memory for every cell up to the farthest one, however empty the sheet is.
        for name in filter(re.compile(r"xl/worksheets/[^/]+xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', sheet.read(4096))
            width = reduce(lambda sum, letter: 26 * sum + letter - 64, corner[1], 0) if corner else 0
            if corner and width * int(corner[2]) > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet of {label} reaches to cell {(corner[1] + corner[2]).decode()}, past the limit "
                    f"of {limits.MAX_SHEET_CELLS:,} cells. Delete any stray cells, or save the table as CSV."
                )


def _choose_sheet(book: "ExcelReader", skip: int, request: ReadRequest) -> tuple[str, TextRows]:
    names = book.sheet_names
    listed = ", ".join(map(quoted, names[:20]))
    if (given := request.options.get("sheet")) is not None:
        by_position = {str(number): name for number, name in enumerate(names, 1)}
        if not (name := given if given in names else by_position.get(str(given))):
            raise InputError(f"There is no sheet {quoted(given)} in {request.label}. It has {listed}.")
        names = [str(name)]
    heads = {name: rows for name in names if (rows := _head(book, name, skip))}
    named = {name: named_header(rows, request)[0] for name, rows in heads.items()}
    needed = max(1, sum(role.required for role in request.roles))
    likely = [name for name in heads if named[name] >= min(needed, max(named.values()))]
    if len(likely) > 1:
        raise InputError(
            f"Several sheets of {request.label} could be the table: {listed}. Choose with --sheet."
        )
    return (likely[0], heads[likely[0]]) if likely else ("", [])


def _head(book: "ExcelReader", name: str, skip: int) -> TextRows:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=skip + HEAD_ROWS, dtypes="string")
    if not sheet.width:
        return []
    cells = pl.DataFrame([as_text(cells).fill_null("") for cells in pl.DataFrame(sheet)])
    return [list(row) for row in cells.rows()[skip:]]
