from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

from geofair_db import InputError
from geofair_db.ingest import Role, item_role
from geofair_db.ingest.columns.cells import BadCells
from geofair_db.ingest.columns.numbers import NumberReader
from tests.ingest.forms import as_workbook
from tests.refusals import says

NOON = datetime(2021, 3, 14, 12, tzinfo=UTC)


def column(read, cells, kind, **options):
    frame = pl.DataFrame({"item": range(len(cells)), "v": cells})
    return [
        row[1] for row in read(frame, [item_role(), Role("v", ["v"], kind=kind, complete=False)], **options)
    ]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.5", "-2e-3", ".5", "+4", " 7 "], [1.5, -0.002, 0.5, 4, 7]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1 234,5", "1\u00a0000\u00a0000"], [1234.5, 1e6]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["1.234", "2.345", "3"], [1.234, 2.345, 3]),
        (["1,5E-05"], [1.5e-5]),
        (["30%", "0.2"], [0.3, 0.2]),
        (["TRUE", "false", "NA", "", "NaN"], [1, 0, None, None, None]),
        ([Decimal("1.25")], [1.25]),
    ],
)
def test_numbers_in_every_spelling(read, cells, numbers):
    assert column(read, cells, "number") == numbers


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "5"], "decimal mark or a thousands separator.*--decimal"),
        (["1.234", "987"], "decimal mark or a thousands separator"),
        (["1.5", "2,5"], 'not written with the decimal mark ".".*"2,5"'),
        (["1,5", "2.5"], 'not written with the decimal mark ",".*"2.5"'),
        (["1", "four", "1,2,3"], 'not a number in 2 rows .first: data row 2.*"four"'),
        (["1", "-inf"], "infinite"),
    ],
)
def test_doubtful_numbers_are_refused(read, cells, message):
    with pytest.raises(InputError, check=says(message)):
        column(read, cells, "number")


def test_the_decimal_option_settles_it(read):
    assert column(read, ["1,234"], "number", decimal=",") == [1.234]
    assert column(read, ["1,234"], "number", decimal=".") == [1234]


def test_one_decimal_mark_holds_for_all_blocks():
    reader = NumberReader()
    assert [reader.read(pl.Series([cell]))[0] for cell in ["4", "0,5", "1,234"]] == [4, 0.5, 1.234]
    with pytest.raises(BadCells):
        reader.read(pl.Series(["0.5"]))


@pytest.mark.parametrize(
    "cell",
    [
        *(
            NOON,
            NOON.replace(tzinfo=None),
            1615723200,
            "1615723200",
            "2021-03-14 12:00:00.000",
            "2021-03-14T12:00Z",
        ),
        *(
            "2021-03-14T14:00:00+02:00",
            "2021-03-14 12:00:00+00",
            "2021-03-14 12:00:00 UTC",
            "14.03.2021 12:00",
        ),
        *("14/03/2021 12:00", "3/14/21 12:00 PM", "14-Mar-21 12:00", "March 14, 2021 12:00"),
    ],
)
def test_times_in_every_spelling(read, cell):
    assert column(read, [cell], "time") == [NOON.timestamp()]


def test_day_and_month_are_not_guessed(read):
    with pytest.raises(InputError, match=r"day or the month first.*date_format="):
        column(read, ["01/02/1970"], "time")
    assert column(read, ["01/02/1970"], "time", date_format="%m/%d/%Y") == [86400]
    assert column(read, ["02/01/1970", "13/01/1970"], "time") == [86400, 12 * 86400]
    assert column(read, [date(1970, 1, 2)], "time") == [86400]
    with pytest.raises(InputError, match=r'not a date.*"soon"'):
        column(read, ["1970-01-02", "soon"], "time")


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        ([7.0, 8.0], [7, 8]),
        ([7.0, 7.5], ["7", "7.5"]),
        (["7", "0", "-3"], [7, 0, -3]),
        (["7", "007", "7.0"], ["7", "007", "7.0"]),
        (["NA", "ZA"], ["NA", "ZA"]),
        (["ab  ", " 7"], ["ab", "7"]),
        (pl.Series([2**63, 1], dtype=pl.UInt64), [str(2**63), "1"]),
        (pl.Series(["b", "a"], dtype=pl.Categorical), ["b", "a"]),
        ([Decimal(7)], [7]),
        (pl.Series([Decimal(1), Decimal(20)], dtype=pl.Decimal(38, 9)), [1, 20]),
        ([bytes(15) + b"\1"], ["00000000-0000-0000-0000-000000000001"]),
        ([b"\xcf" * 16], ["cfcfcfcf-cfcf-cfcf-cfcf-cfcfcfcfcfcf"]),
        ([b"sixteen letters!", b"0123456789abcdef"], ["sixteen letters!", "0123456789abcdef"]),
    ],
)
def test_ids_are_integers_only_when_nothing_is_lost(read, cells, ids):
    assert column(read, cells, "id") == ids


@pytest.mark.parametrize("cells", [[2.0**53], pl.Series([2.0**24], dtype=pl.Float32), [[1, 2]]])
def test_rounded_or_nested_ids_are_refused(read, cells):
    with pytest.raises(InputError, match=r"too large to be exact|a list"):
        column(read, cells, "id")


def test_a_workbook_keeps_every_digit_and_its_dates(read):
    roles = [item_role(), Role("v", ["v"], kind="number"), Role("t", ["t"], kind="time")]
    rows = [
        ["item", "v", "t"],
        [7, 1.23456789012e-11, NOON.replace(tzinfo=None)],
        ["007", "0.5", "2021-03-14 12:00"],
    ]
    assert read(as_workbook({"a": rows}), roles) == [
        ("7", 1.23456789012e-11, NOON.timestamp()),
        ("007", 0.5, NOON.timestamp()),
    ]
