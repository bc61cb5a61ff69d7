"""Find what the fast reader of workbooks does not tell: formulas without a result, and percentages.

openpyxl does tell, but is several times slower. So the file's XML is first searched for any sign of either,
and most workbooks never need it.
"""

import re
import warnings
import zipfile
from collections.abc import Generator, Sequence
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

from geofair_db.errors import InputError
from geofair_db.ingest.formats.sheet import SheetColumns
from geofair_db.text import quoted

SHEET_ENTRY = re.compile(r"xl/worksheets/[^/]+\.xml")
# Any tag may have a prefix, as in <x:f>.
FORMULA = re.compile(rb"f(?<=[<:]f)[\s>/]")
FORMULA_WITHOUT_RESULT = re.compile(
    rb"""
    <(\w+:)?c\b (?P<is_text>[^>]*\bt="str")?+ [^>]*> \s*    # A cell
    <(\w+:)?f\b [^>]* (/> | >[^<]*</(\w+:)?f>) \s*+         # with a formula,
    (?! <(\w+:)?v\b [^>/]* >[^<] )                          # and no value after it.
    (?(is_text) (?!<(\w+:)?v\b) )                           # Empty text is a value.
    """,
    re.VERBOSE,
)
# A program that computes no formulas asks for that on opening. Some store 0 as the result of each until then.
AWAITS_COMPUTING = re.compile(rb'fullCalcOnLoad="(1|true)"')
# The two built-in formats of percentages, or a percent sign in any other.
PERCENT_FORMAT = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
# In a number format, what is quoted or escaped is printed as it is. A bare % multiplies by 100.
LITERAL_TEXT = re.compile(r'"[^"]*"|\\.')
# "_%" leaves a space as wide as a percent sign.
PADDING = re.compile(r"_.")


def sheet_entries(archive: zipfile.ZipFile) -> list[str]:
    """Return the names of the sheets' XML files. Workbooks other than xlsx have none."""
    return [name for name in archive.namelist() if SHEET_ENTRY.fullmatch(name)]


def apply(file: Path, columns: SheetColumns, text_places: Sequence[int]) -> None:
    """Refuse a formula without a result, and write each percentage in the `text_places` as it is shown."""
    places_with_numbers = {place for place in text_places if float in set(map(type, columns.values[place]))}
    with zipfile.ZipFile(file) as archive:
        awaits_computing = _has(archive, "xl/workbook.xml", AWAITS_COMPUTING)
        may_have_percentages = bool(places_with_numbers) and _has(archive, "xl/styles.xml", PERCENT_FORMAT)
        if not may_have_percentages and not _may_lack_results(archive, awaits_computing):
            return
    # openpyxl warns of each feature that it would lose in saving the workbook.
    with warnings.catch_warnings(action="ignore"), closing(_cells(file, columns)) as cells:
        for row, place, cell, number_format in cells:
            value = columns.values[place][row] if row < columns.height else None
            is_placeholder = awaits_computing and isinstance(value, float) and value == 0
            if cell.data_type == "f" and (value is None or is_placeholder):
                formula = getattr(cell.value, "text", cell.value)  # An array formula is an object.
                raise InputError(
                    f"In {columns.label}, the formula {quoted(formula, 60)} in {cell.coordinate} has no "
                    "stored value, since the program that wrote the file computes none. Open the file in a "
                    "spreadsheet, recalculate and save it, or write values in place of the formulas."
                )
            if place in places_with_numbers and isinstance(value, float):
                columns.values[place][row] = as_shown(value, number_format)


def as_shown(number: float, number_format: str) -> float | str:
    """Return a number as text with a percent sign if its format shows one. No digit is rounded away.

    >>> as_shown(0.305, "0%"), as_shown(0.5, '0.0"%"'), as_shown(0.3, "0.00_%")
    ('30.5%', '0.5%', 0.3)
    """
    for_positive_numbers = PADDING.sub("", number_format.partition(";")[0])
    if "%" not in for_positive_numbers:
        return number
    digits = Decimal(repr(number))
    if "%" in LITERAL_TEXT.sub("", for_positive_numbers):
        digits *= 100
    return f"{digits.normalize():f}%"


def _has(archive: zipfile.ZipFile, entry: str, pattern: re.Pattern[bytes]) -> bool:
    return entry in archive.namelist() and bool(pattern.search(archive.read(entry)))


def _may_lack_results(archive: zipfile.ZipFile, awaits_computing: bool) -> bool:
    for entry in sheet_entries(archive):
        xml = archive.read(entry)
        if FORMULA.search(xml) and (awaits_computing or FORMULA_WITHOUT_RESULT.search(xml)):
            return True
    return False


def _cells(file: Path, columns: SheetColumns) -> Generator[tuple[int, int, Any, str]]:
    """Yield the row, place, openpyxl's cell and number format of each filled cell of data that is wanted."""
    import openpyxl

    try:
        with file.open("rb") as opened, closing(openpyxl.load_workbook(opened, read_only=True)) as book:
            sheet = book[columns.sheet.name]
            sheet.reset_dimensions()  # Some programs state them wrongly.
            rows = sheet.iter_rows(min_row=columns.first_row + 1, min_col=columns.sheet.first_column + 1)
            for row, cells in enumerate(rows, columns.first_row):
                for place in columns.values:
                    if place < len(cells) and cells[place].value is not None:
                        yield row, place, cells[place], cells[place].number_format
    except (LookupError, TypeError, SyntaxError) as error:  # openpyxl has no errors of its own for bad XML.
        raise InputError(
            f"Cannot check the formulas and formats in {columns.label}: {quoted(error)}. Save it as CSV."
        ) from error
