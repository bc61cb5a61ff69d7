"""Any table, saved in any form, gives the same rows; any header gives a right result or a clear error."""

import csv
import io
import random

import pytest

from geofair_db import InputError
from geofair_db.ingest import Role
from tests.ingest.forms import FORMS, as_text

HEADER = ["user_id", "item_id", "rating"]
AWKWARD = [
    "007",
    "7",
    "7.0",
    "NA",
    "NO",
    "#1",
    "a,b",
    "a;b",
    'say "hi"',
    "é",
    "€5",
    "1e3",
    "=A1",
    "a|b",
    "x y",
    "b\\",
]


def random_table(seed):
    chance = random.Random(seed)
    users = chance.choice([range(-3, 90), range(10**14, 10**14 + 50), [f"u{n}" for n in range(40)]])
    items = chance.choice([range(5000), AWKWARD, [f"{n:010}" for n in range(99)]])
    ratings = chance.choice(
        [[1.0, 2.5, 5.0], [round(chance.gauss(0, 1), 12) for _ in range(50)], [1e-12, -2.5e20]]
    )
    rows = [
        [chance.choice(each) for each in (users, items, ratings)] for _ in range(chance.choice([2, 9, 300]))
    ]
    rows[0][1] = items[0]  # Text ids that all happen to be integers would rightly come back as such.
    rows[1][1] = items[-1]
    return rows


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(read, form):
    for seed in range(4):
        rows = random_table(seed)
        assert read(FORMS[form](HEADER, rows)) == [tuple(row) for row in rows], seed


def test_fuzzed_headers_give_the_right_columns_or_a_clear_error(read):
    chance = random.Random(0)
    spellings = [
        ["user_id", "User-ID", "userId", " USER ", "user_id:token", "\ufeffuser"],
        ["item_id", "movieId", "ISBN", "Item ID", "item_id:token"],
        ["rating", "Rating", "rating:float", "RATING "],
    ]
    junk = [
        "",
        " ",
        "x",
        "#",
        '"',
        "'",
        "a,b",
        "é",
        "\x1b[2J",
        "c0",
        "*",
        "^a$",
        "\\",
        "{}",
        "%s",
        "sep=",
        "user",
    ]
    rows = [[1, 10, 4.5], [2, 20, 3.0], [3, 30, 1.5]]
    loaded = 0
    for _ in range(200):
        names = [chance.choice(each if chance.random() < 0.85 else junk) for each in spellings]
        order = chance.sample(range(4), 4)
        header, *body = [
            [row[at] for at in order] for row in [[*names, chance.choice(junk)], *([*r, 9] for r in rows)]
        ]
        try:
            found = read(as_text(header, body, chance.choice([",", ";", "\t", "|", "::"])).encode())
        except InputError as error:
            assert "--" in error.message and str(error).isprintable(), header
            continue
        if names[0] in spellings[0]:
            width = 3 if names[2] in spellings[2] else 2
            assert found == [tuple(row[:width]) for row in rows], header
            loaded += 1
    assert loaded > 100


def by_python(text):
    """Return the first two of three columns, or nothing if the text is malformed."""
    try:
        rows = list(csv.reader(io.StringIO(text), strict=True))[1:]
    except csv.Error:
        return []
    pairs = [tuple(cell.strip() or None for cell in [*row, "", ""][:2]) for row in rows]
    return [] if any(any(row[3:]) for row in rows) else [pair for pair in pairs if any(pair)]


def test_stray_quotes_and_short_rows_give_what_python_s_csv_gives(read):
    chance = random.Random(2)
    roles = [Role(name, [name], complete=False) for name in "ab"]
    for _ in range(150):
        pieces = chance.choices(["x", "y,z\n", ",", "\n", '"', '"q"', '"q,\nr"'], [3, 4, 2, 3, 1, 1, 1], k=8)
        text = "a,b,c\n" + "".join(pieces)
        try:
            found = read(text.encode(), roles, quote="double")
        except InputError:
            found = []
        assert found == by_python(text), text


def test_damaged_files_never_give_a_traceback(read):
    chance = random.Random(1)
    refused = 0
    for _ in range(200):
        content = bytearray(FORMS[chance.choice(list(FORMS))](HEADER, [[1, "a", 4.5], [2, "é", 3.0]]))
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(content) + 1)
            content[at : at + chance.choice([0, 1, 5, 999])] = chance.choice(
                [b"", b'"', b"\n", b",", b"\0", b"\xff", b"\\", b"\r", b" ", b"{", b"\t", b"::"]
            )
        try:
            assert read(bytes(content))
        except InputError as error:
            assert str(error).isprintable()
            refused += 1
    assert 50 < refused < 200
