"""Read the one sheet of a workbook that holds the table."""

import gzip
import lzma
import re
import zipfile
import zlib
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from geofair_db import limits
from geofair_db.errors import InputError
from geofair_db.ingest.columns.roles import TextRows
from geofair_db.ingest.formats import xlsx_details
from geofair_db.ingest.formats.frames import SourcePart
from geofair_db.ingest.formats.heading import HEAD_ROWS, find_heading, lines_to_skip, named_header
from geofair_db.ingest.formats.sheet import Sheet, SheetColumns
from geofair_db.ingest.request import ReadRequest
from geofair_db.text import quoted

# What unpacking raises, for a workbook as for any packed file.
DAMAGED = (EOFError, RuntimeError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError)
LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
ODS_CONTENT = "content.xml"
# The library reads these cells of an OpenDocument workbook as empty ones.
ODS_UNREADABLE = {b"covered-table-cell": "merged cells", b'value-type="error"': "cells with errors"}


def part(file: Path, request: ReadRequest) -> SourcePart:
    """Return the sheet's cells. Numbers and dates keep every digit, however few of them are shown."""
    try:
        with zipfile.ZipFile(file) as archive, file.open("rb") as opened:
            _check_size(archive, request.label)
            is_ods = ODS_CONTENT in archive.namelist()
            if is_ods:
                _check_ods(archive, request.label)
            with CalamineWorkbook.from_filelike(opened) as book:
                sheet, head = _choose_sheet(book, request, with_merges=not is_ods)
        return _read_table(file, sheet, head, request)
    except (CalamineError, ValueError, *DAMAGED) as error:
        raise InputError(f"Cannot read the workbook {request.label}: {quoted(error)}.") from error


def _read_table(file: Path, sheet: Sheet, head: TextRows, request: ReadRequest) -> SourcePart:
    heading = find_heading(head, request)
    locations = heading.locate(request)
    first_row = lines_to_skip(request) + heading.first_row
    columns = SheetColumns(sheet, locations.places, first_row, request.label)

    # Only a column that is read as text can tell "30%" from 0.3.
    text_places: list[int] = []
    for role in request.roles:
        if role.kind == "text" and request.every_column:
            text_places += role.matches(heading.names)
        elif role.kind == "text" and role.name in locations.roles:
            text_places += locations.roles[role.name].places
    xlsx_details.apply(file, columns, text_places)
    columns.fill_merged_cells(has_header=bool(heading.names))
    columns.refuse_errors()
    cells = columns.frame()
    return SourcePart(request.label, locations, [cells] if cells.height else [])


def _check_size(archive: zipfile.ZipFile, label: str) -> None:
    if sum(entry.file_size for entry in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{label} unpacks to more than {limits.MAX_WORKBOOK_BYTES // 2**20:,} MiB, the limit for a "
            "workbook. Save the table as CSV."
        )
    # The library sets aside memory for every cell up to the farthest one, however empty the sheet is.
    for name in xlsx_details.sheet_entries(archive):
        with archive.open(name) as sheet:
            last_cell = LAST_CELL.search(sheet.read(4096))
        if last_cell is None:
            continue
        letters, row = (group.decode() for group in last_cell.groups())
        if _column_number(letters) * int(row) > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"A sheet of {label} reaches to cell {letters}{row}, past the limit of "
                f"{limits.MAX_SHEET_CELLS:,} cells. Delete any stray cells, or save the table as CSV."
            )


def _column_number(letters: str) -> int:
    """Return a column's number from 1.

    >>> _column_number("C"), _column_number("AA")
    (3, 27)
    """
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _check_ods(archive: zipfile.ZipFile, label: str) -> None:
    content = archive.read(ODS_CONTENT)
    for mark, what in ODS_UNREADABLE.items():
        if mark in content:
            raise InputError(f"{label} has {what}, which cannot be read from an ods file. Save it as xlsx.")


def _choose_sheet(
    book: CalamineWorkbook, request: ReadRequest, *, with_merges: bool
) -> tuple[Sheet, TextRows]:
    """Return the sheet that the user named, or else the only one with the wanted columns, and its head."""
    skip = lines_to_skip(request)
    sheets = {name: Sheet(book, name, with_merges=with_merges) for name in _names_to_try(book, request)}
    heads = {name: sheet.text_rows(skip + HEAD_ROWS)[skip:] for name, sheet in sheets.items()}
    roles_named = {name: named_header(head, request)[0] for name, head in heads.items() if head}
    if not roles_named:
        raise InputError(f"There are no rows in {request.label}.")
    required_roles = max(1, sum(role.required for role in request.roles))
    enough = min(required_roles, max(roles_named.values()))
    likely = [name for name, count in roles_named.items() if count >= enough]
    if len(likely) > 1:
        raise InputError(
            f"Several sheets of {request.label} could be the table: {_listed(book)}. Choose with --sheet."
        )
    return sheets[likely[0]], heads[likely[0]]


def _names_to_try(book: CalamineWorkbook, request: ReadRequest) -> list[str]:
    given = request.options.get("sheet")
    if given is None:
        return book.sheet_names
    if given in book.sheet_names:
        return [str(given)]
    by_position = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
    if str(given) not in by_position:
        raise InputError(f"There is no sheet {quoted(given)} in {request.label}. It has {_listed(book)}.")
    return [by_position[str(given)]]


def _listed(book: CalamineWorkbook) -> str:
    return ", ".join(quoted(name) for name in book.sheet_names[:20])
