"""A workbook is read as a person sees it, or refused with the cause and the cell."""

import io
import random
import zipfile

import openpyxl
import polars as pl
import pytest
import xlsxwriter

import geofair_db
from geofair_db import InputError
from geofair_db.ingest import Role, item_role
from geofair_db.ingest.formats import xlsx_details
from tests.ingest.forms import as_workbook, as_zip

LABELS = [item_role(), Role("label", ["label"], complete=False)]


def workbook(rows, merged=(), formats=None, top=0, left=0):
    """Write a sheet with openpyxl, which stores "#REF!" as an error and computes no formula."""
    book = openpyxl.Workbook()
    for number, row in enumerate(rows, top + 1):
        for column, value in enumerate(row, left + 1):
            book.active.cell(number, column, value)
    for cells in merged:
        book.active.merge_cells(cells)
    for address, number_format in (formats or {}).items():
        book.active[address].number_format = number_format
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def rewritten(book, *replacements):
    """Change the XML of a workbook, to get what other programs write."""
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    for old, new in replacements:
        assert any(old in text for text in members.values()), old
        members = {name: text.replace(old, new) for name, text in members.items()}
    return as_zip(members)


@pytest.fixture
def load_targets(saved):
    with geofair_db.connect(":memory:") as db:
        db.load_countries(pl.DataFrame({"item_id": [1, 2, 3], "country": ["ES", "BR", "KR"]}))
        db.load_segments(pl.DataFrame({"user_id": [1, 2], "segment": ["north", "south"]}))
        yield lambda book: db.load_targets(saved(book), basis="b", scheme="country").targets.rows()


def test_a_merged_market_holds_for_all_of_its_rows_and_no_others(load_targets):
    rows = [
        ["Market", "Country", "Min"],
        ["north", "Spain", 0.2],
        [None, "Brazil", 0.1],
        ["south", "Spain", 0.4],
        [None, "Brazil", None],
        [None, "South Korea", 0.05],
    ]
    assert load_targets(workbook(rows, ["A2:A3", "A4:A5", "C4:C5"])) == [
        (None, "KR", 0.05, 1),
        ("north", "BR", 0.1, 1),
        ("north", "ES", 0.2, 1),
        ("south", "BR", 0.4, 1),
        ("south", "ES", 0.4, 1),
    ]


@pytest.mark.parametrize("seed", range(8))
def test_merging_runs_of_equal_cells_changes_nothing(read, seed):
    chance = random.Random(seed)
    top, left = chance.randrange(3), chance.randrange(3)
    plain, rows, merged = [], [["label", "item"]], []
    while len(plain) < 250:
        label, length = chance.choice(["a", "b", None]), chance.randint(1, 4)
        first = top + len(rows) + 1
        merged.append(f"{'ABC'[left]}{first}:{'ABC'[left]}{first + length - 1}")
        for number in range(length):
            plain.append((len(plain), label))
            rows.append([None if number else label, plain[-1][0]])
    assert read(workbook(rows, merged, top=top, left=left), LABELS) == plain


def test_a_merged_title_and_a_header_of_two_rows_are_no_data(load_targets):
    rows = [["Quotas for the spring"], ["Country", "Limits"], [None, "Min", "Max"], ["Spain", 0.2, 0.6]]
    assert load_targets(workbook(rows, ["A1:C1", "A2:A3", "B2:C2"])) == [(None, "ES", 0.2, 0.6)]


def test_rows_that_are_two_rows_tall_count_once(read):
    rows = [["item", "label"], [], [1, "a"], [], [2, "b"]]
    merged = [f"{column}{row}:{column}{row + 1}" for column in "AB" for row in (1, 3, 5)]
    assert read(workbook(rows, merged), LABELS) == [(1, "a"), (2, "b")]


def test_a_value_that_a_merge_hides_is_not_read(read):
    book = as_workbook({"a": [["item", "label"], [1, "shown"], [2, "hidden"]]})
    merge = '</sheetData><mergeCells count="1"><mergeCell ref="B2:B3"/></mergeCells>'
    assert read(rewritten(book, ("</sheetData>", merge)), LABELS) == [(1, "shown"), (2, "shown")]


@pytest.mark.parametrize(("last_row", "cells"), [(["Dramas"], "A3:C3"), ([2, "see above"], "B3:C3")])
def test_a_cell_merged_across_columns_is_refused(read, last_row, cells):
    rows = [["item", "note", "label"], [1, "x", "a"], last_row]
    with pytest.raises(InputError, match=f"cells {cells} are merged across columns"):
        read(workbook(rows, [cells]), LABELS)


def test_a_column_that_is_two_columns_wide_is_read(read):
    rows = [["item", None, "label"], [1, None, "a"]]
    assert read(workbook(rows, ["A1:B1", "A2:B2", "C1:D1", "C2:D2"]), LABELS) == [(1, "a")]


def test_errors_are_refused_with_their_cells(load_targets):
    rows = [["Country", "Min", "Max"], ["Spain", 0.1, "#DIV/0!"], ["Brazil", "#N/A", 0.5]]
    with pytest.raises(InputError, match=r'sheet "Sheet" .* 2 cells: #DIV/0! in D4, #N/A in C5\.'):
        load_targets(workbook(rows, top=2, left=1))


def test_errors_and_formulas_in_columns_that_are_not_read_do_no_harm(read):
    rows = [["item", "label", "x", "y"], [1, "a", "#REF!", "=A2*2"]]
    assert read(workbook(rows), LABELS) == [(1, "a")]


@pytest.mark.parametrize(
    ("last_row", "cell"), [([2, "=B2"], "C4"), (["=A2+1", "=B2"], "B4")], ids=["one cell", "a whole last row"]
)
def test_a_formula_without_a_value_is_refused(read, last_row, cell):
    book = workbook([["item", "label"], [1, "a"], last_row], top=1, left=1)
    for each in (book, rewritten(book, ('fullCalcOnLoad="1"', ""))):
        with pytest.raises(InputError, match=f'formula "=.*" in {cell} has no stored value'):
            read(each, LABELS)


def with_formulas(*results):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["item", "label"])
        for row, result in enumerate(results, 1):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f"=C{row}", None, result)
    return out.getvalue()


def test_the_zero_that_a_library_stores_for_every_formula_is_refused(read):
    with pytest.raises(InputError, match="in B3 has no stored value"):
        read(with_formulas(5, 0), LABELS)


@pytest.mark.parametrize("empty_text", ["<v></v>", "<v/>"])
def test_computed_formulas_give_their_values(read, monkeypatch, empty_text):
    book = rewritten(with_formulas(5, "text", "gap"), ("<v>gap</v>", empty_text))
    assert read(book, LABELS) == [(1, "5"), (2, "text"), (3, None)]
    # As a spreadsheet saves it, the file needs no second reading, and 0 is a result.
    monkeypatch.delattr(xlsx_details, "_cells")
    saved = rewritten(book, ('fullCalcOnLoad="1"', ""), ("<v>5</v>", "<v>0</v>"))
    assert read(saved, LABELS) == [(1, "0"), (2, "text"), (3, None)]


@pytest.mark.parametrize(
    ("xml", "lacks_result"),
    [
        ('<c r="A1"><f>B1</f></c>', True),
        ('<c r="A1" t="str"><f>B1</f></c>', True),
        ('<x:c r="A1"><x:f t="shared" si="0"/><x:v/></x:c>', True),
        ('<c r="A1">\n <f>B1</f>\n <v>2</v></c>', False),
        ('<x:c r="A1"><x:f t="shared" si="0"/><x:v>2</x:v></x:c>', False),
        ('<c r="A1" t="str" s="2"><f>B1</f><v/></c>', False),
    ],
)
def test_the_quick_search_knows_each_way_to_write_a_formula(xml, lacks_result):
    assert xlsx_details.FORMULA.search(xml.encode())
    assert bool(xlsx_details.FORMULA_WITHOUT_RESULT.search(xml.encode())) == lacks_result


@pytest.mark.parametrize("header", ["Min", "Min %"])
@pytest.mark.parametrize(
    ("number", "number_format", "share"),
    [
        (0.25, "0%", 0.25),
        (1, "0.00%", 1),
        (0.12345, "0.0 %", 0.12345),
        (25, '0"%"', 0.25),
        (0.5, "0.0\\%", 0.005),
    ],
)
def test_a_percentage_is_the_share_that_it_shows(load_targets, header, number, number_format, share):
    book = workbook([["Country", header], ["Spain", number], ["Brazil", "0%"]], formats={"B2": number_format})
    assert load_targets(book) == [(None, "BR", 0, 1), (None, "ES", share, 1)]


def test_a_bare_fraction_under_a_header_in_per_cent_is_still_unclear(load_targets):
    book = workbook([["Country", "Min %"], ["Spain", 0.3], ["Brazil", 0.5]], formats={"B2": "0%"})
    with pytest.raises(InputError, match=r'"0.5" could be a fraction or per cent'):
        load_targets(book)


def test_a_query_sees_merged_cells_filled(read):
    book = workbook([["item", "genre"], [1, "a"], [2], [3, "b"]], ["B2:B3"])
    query = "select item, genre as label from source where genre = 'a'"
    assert read(book, LABELS, query=query) == [(1, "a"), (2, "a")]


def test_a_damaged_format_gets_a_clear_refusal(load_targets):
    book = workbook([["Country", "Min"], ["Spain", 0.3]], formats={"B2": "0%"})
    with pytest.raises(InputError, match="Cannot check the formulas and formats"):
        load_targets(rewritten(book, ('s="1"', 's="99"')))


def ods(last_cell):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def text(value):
        return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'

    rows = row(text("item"), text("label")) + row(text("x"), text("a")) + row(text("y"), last_cell)
    return as_zip(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest></manifest:manifest>",
            "content.xml": f'<table:table table:name="a">{rows}</table:table>',
        }
    )


def test_an_ods_file_is_read_unless_it_has_merged_cells(read):
    assert read(ods("<table:table-cell/>"), LABELS) == [("x", "a"), ("y", None)]
    with pytest.raises(InputError, match=r"merged cells.*Save it as xlsx"):
        read(ods("<table:covered-table-cell/>"), LABELS)
