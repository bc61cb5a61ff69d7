import gzip
import re

import pytest

from geofair_db import InputError, limits
from geofair_db.ingest import Role, item_role, user_role
from tests.ingest.forms import as_workbook, as_zip
from tests.refusals import says

LABELS = [item_role(), Role("country", ["country"], complete=False)]
MANY = b"user,item\n" + b"".join(b"%d,%d\n" % (n, n) for n in range(1, 60_001))


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (b'"1";"\\"88\\"";"0"\r\n"2";"39\xdf7";"10"\r\n', [(1, '"88"', 0), (2, "39ß7", 10)]),
        (b'user,item\n1,"C:\\"\n2,"a ""b"""\n', [(1, "C:\\"), (2, 'a "b"')]),
        (b'user,item,title\n1,2,"two\nlines"\n3,4,5" disk\n', [(1, 2), (3, 4)]),
        (b"1," + b"7" * 60 + b"x\n", [(1, "7" * 60 + "x")]),
        (b"user,item\n#1,a\n#2,b\n", [("#1", "a"), ("#2", "b")]),
        (b"user, item, rating\n1, 2, 3.5\n", [(1, 2, 3.5)]),
        (b"  1   20  3.5\n 10 \t200  4\n", [(1, 20, 3.5), (10, 200, 4)]),
        (b"1;2;3,5\n1;3;4,5\n", [(1, 2, 3.5), (1, 3, 4.5)]),
        (b"Exported on Monday\n1,2,3\n4,5,6\n", [(1, 2, 3), (4, 5, 6)]),
        (b'"A title\nover two lines"\nuser,item\n1,2\n', [(1, 2)]),
        (b"Report,Ratings by user\nDate,2024-01-01\n\nuser,item\n1,2\n", [(1, 2)]),
        ("user,item,rating\nzoë,1,\u22120.5\n".encode(), [("zoë", 1, -0.5)]),
        (b"user,item\n1,+7\n1,-0\n1,99999999999999999999\n", [(1, "+7"), (1, "-0"), (1, "9" * 20)]),
    ],
)
def test_peculiar_files_are_read_as_a_person_would(read, content, rows):
    assert read(content) == rows


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (b"1,US|FR\n2,NA\n3\n", [(1, "US|FR"), (2, "NA"), (3, None)]),
        (b"7\n8,France\n9,Spain\n", [(7, None), (8, "France"), (9, "Spain")]),
        (b"tt01\tFrance, Spain\ntt02\tItaly, Peru\n", [("tt01", "France, Spain"), ("tt02", "Italy, Peru")]),
        (b'{"item": 1, "country": "US"}\n{"item": 2,\n "country": "FR"}\n', [(1, "US"), (2, "FR")]),
        (b"1,France\n2,Country\n3,Peru\n", [(1, "France"), (2, "Country"), (3, "Peru")]),
        (b'{"item": 1, "country": ["US", "FR"]}\n{"item": 2}\n', [(1, '["US","FR"]'), (2, None)]),
    ],
)
def test_tables_of_labels_lose_no_row(read, content, rows):
    assert read(content, LABELS) == rows


def test_a_file_that_is_saved_again_is_read_again(read):
    assert [read(b"user,item\n1,%d\n" % item) for item in range(3)] == [[(1, 0)], [(1, 1)], [(1, 2)]]


def test_one_column_needs_no_header_or_separator(read):
    assert read(b"5\n\n6\n", [item_role()]) == read(b"Item ID\n5\n6\n", [item_role()]) == [(5,), (6,)]


@pytest.mark.parametrize("top", [b"```csv\nitem,country\n", b"```\n", b"The table:\n\n```\nitem,country\n"])
def test_markdown_fences_are_no_rows(read, top):
    fenced = top + b"1,FR\n2,US\n```\n\n"
    assert read(fenced, LABELS) == [(1, "FR"), (2, "US")]
    assert read(re.sub(rb",\w+", b"", fenced), [item_role()]) == [(1,), (2,)]
    with pytest.raises(InputError, match='after a Markdown fence, with "Enjoy"'):
        read(fenced + b"Enjoy\n", LABELS)


@pytest.mark.parametrize(
    ("last", "row"), [(b"1,007", (1, "007")), (b"1,3.5", (1, "3.5")), (b"1,\xe9", (1, "é"))]
)
def test_a_surprise_deep_in_the_file_is_kept(read, last, row):
    rows = read(MANY + last)
    assert (len(rows), rows[0], rows[-1]) == (60_001, (1, "1"), row)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MANY + b"1,a,b\n", 'Line 60002 .* more than the table\'s 2 cells: "1,a,b"'),
        (b'user,item\n1,"a\n2,b\n', "data row 1 .* quote that is not closed"),
        (b"user,item\n1,2\n3\n", 'item .* is empty in 1 row .first: data row 2, with user "3"'),
        (b"user,item\n1,2\n3,NA\n", "item .* is empty"),
        ("user,item\n1,é\n".encode() + MANY + b"1,\xe9\n", "Line 60004 .* not UTF-8.*--encoding"),
        (
            b"user,userId,item\n1,2,3\n",
            "Columns 1 .* and 2 .* could both be the user. Choose one with --user",
        ),
        (b"who,what\n1,2\n", 'no user column .* columns are "who", "what".*--user'),
        (b"ann,tea\nbob,rum\n", "Cannot tell whether the first row .*--no-header"),
        (b"0,1,2\n5,6,3\n", "Cannot tell whether the first row"),
        (b"1,2|3\n4,5|6\n", 'separated by "," or by "|".*--separator'),
        (b"1,2,3,4,5\n6,7,8,9,0\n", "which of the 5 columns .*--user"),
        (b"user,item\n", "no rows"),
        (b"", "no rows"),
        (b'```json\n{"user": 1, "item": 2}\n```\n', '"```json" above its JSON'),
        (b"SQLite format 3\0", "SQLite database"),
        (gzip.compress(MANY)[:-50], "cut short"),
        (as_zip({"a.csv": "1,2", "b.csv": "1,2"}), '2 files ."a.csv", "b.csv"'),
        (as_workbook({name: [["user", "item"], [1, 2]] for name in "ab"}), "Several sheets .*--sheet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_broken_or_ambiguous_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, check=says(message)):
        read(content)


def test_each_option_settles_its_ambiguity(read):
    assert read(b"ann,tea\nbob,rum\n", header=False) == [("ann", "tea"), ("bob", "rum")]
    assert read(b"ann,tea\nbob,rum\n", [user_role(2), item_role("1")], header=True) == [("rum", "bob")]
    assert read(b"who,what\n1,2\n", [user_role("WHO"), item_role("what")]) == [(1, 2)]
    assert read(b"1,2|3\n4,5|6\n", separator="pipe") == [("1,2", 3), ("4,5", 6)]
    assert read(b"9,9\n1,2\n", skip=1) == [(1, 2)]
    assert read("user,item\n1,чай\n".encode("cp1251"), encoding="cp1251") == [(1, "чай")]
    book = as_workbook({"a": [["user", "item"], [1, 2]], "b": [["user", "item"], [3, 4]]})
    assert read(book, sheet="b") == read(book, sheet=2) == [(3, 4)]


def test_ids_in_unusual_places_say_nothing_of_the_other_columns(read):
    rating = Role("rating", [], kind="number", required=False)
    assert read(b"1,20,5\n", [user_role(2), item_role(1), rating]) == [(20, 1, 5)]
    assert read(b"1,20,5\n", [user_role(2), item_role(3), rating]) == [(20, 5)]


@pytest.mark.parametrize("before", [b"", MANY], ids=["first", "late"])
def test_a_line_past_the_limit_is_refused(read, before):
    with pytest.raises(InputError, match="line of more than 2,000,000 bytes"):
        read(before + b"1," + b"x" * limits.MAX_LINE_BYTES + b"\n2,3\n")


def test_a_line_within_the_limit_is_read(read):
    assert read(b"user,item,plot\n1,2," + b"a b " * 499_000 + b"\n3,4,x\n") == [(1, 2), (3, 4)]


def test_unpacking_stops_at_the_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 1000)
    rows = b"1,2\n" * 2**20
    for packed in (gzip.compress(rows), as_zip({"t.csv": rows}), as_workbook({"a": [[1, 2]]})):
        with pytest.raises(InputError, match="unpacks to more than"):
            read(packed)


def test_a_stray_cell_at_the_end_of_a_sheet_is_refused_before_memory_is_taken(read):
    rows = [["user", "item", *[None] * 16_000, "x"], *[[1, 2]] * 4000]
    with pytest.raises(InputError, match=r"reaches to cell [A-Z]+4001"):
        read(as_workbook({"a": rows}))


@pytest.mark.parametrize("separator", ["\t", ",", "::"])
@pytest.mark.parametrize(
    "titles",
    [
        ['"Open quote', "Plain", 'Twelve inch 12"', "Last"],
        ["Plain", '"Ferry" Tales', '"Never closed', "Last"],
        ["Plain", "Plain", "Plain", '"Never closed'],
    ],
)
def test_a_literal_quote_swallows_no_row(read, separator, titles):
    rows = list(zip(["t1", "t2", "t3", "t4"], titles, ["FR", "US", "JP", "DE"], strict=True))
    content = "\n".join(map(separator.join, [("item", "title", "country"), *rows])).encode()
    with pytest.raises(InputError, match='quote="none"'):
        read(content, LABELS)
    assert read(content, LABELS, quote="none") == [(item, country) for item, _, country in rows]


def test_a_literal_quote_swallows_no_cell_and_real_quotes_need_no_option(read):
    joined = b'item\ttitle\toriginal\tcountry\n1\t"Heat\t12"\tUS\n'
    with pytest.raises(InputError, match=r"quotes in line 2 .*quote="):
        read(joined, LABELS)
    assert read(joined, LABELS, quote="double") == [(1, None)]
    prose = b'item,country,plot\n1,FR,"a\nb, c, d"\n2,US,"e\nf"\n3,"DE, AT",g\n'
    assert read(prose, LABELS) == [(1, "FR"), (2, "US"), (3, "DE, AT")]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("美国", "gbk"), ("Россия", "cp1251"), ("대한민국", "euc_kr"), ("Ελλάδα", "cp1253")],
)
def test_another_script_is_not_taken_for_cp1252(read, name, encoding):
    content = f"item,country\n1,{name}\n".encode(encoding)
    with pytest.raises(InputError, match="encoding="):
        read(content, LABELS)
    assert read(content, LABELS, encoding=encoding) == [(1, name)]
