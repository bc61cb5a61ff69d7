"""Any cell gives a result, and any list of countries gives back those countries."""

import json
import random

import polars as pl
import pytest

from geofair_db.ingest.countries import gazetteer
from geofair_db.ingest.countries.cells import Recogniser
from geofair_db.ingest.countries.column import read_column
from geofair_db.ingest.labels.label_cells import one_label_to_a_row

CODES = {row["country"] for row in gazetteer.countries()}
PIECES = [
    *"[]{}()\"'\\,|/;:&+-. \t\n\x00\u0301\u200b\uff0c\U0001f1eb²٤",
    *("US", "NA", "N/A", "France", "Korea", "Republic of", "and", "the", "c(", "null", "840", "1e999", "NaN"),
    *('"name":', "'iso_3166_1':", '"\\ud800"', "character(0)", "9" * 5000, "true"),
]
FORMS = [
    "|".join,
    ", ".join,
    " / ".join,
    ";".join,
    json.dumps,
    repr,
    lambda names: json.dumps([{"name": name} for name in names]),
    lambda names: repr([{"id": 4, "name": name} for name in names]),
]


def test_noise_never_raises_and_never_invents_a_code():
    rng = random.Random(1)
    cells = ["".join(rng.choices(PIECES, k=rng.randint(1, 9))) for _ in range(4000)]
    cells += [f"{start}{cell}{end}" for cell in cells[:1500] for start, end in ("[]", "{}")]
    found = read_column(pl.DataFrame({"country": cells}).with_row_index(), Recogniser()).rows
    assert found["index"].n_unique() == len(cells)
    assert {"US", "FR"} <= set(found["country"].drop_nulls()) <= CODES
    labels = one_label_to_a_row(pl.DataFrame({"group_name": cells}).with_row_index(), "|")
    assert labels["index"].n_unique() == len(cells)


def test_any_list_in_any_form_gives_back_its_countries():
    rng = random.Random(2)
    keys = ("country", "alpha_3", "numeric", "name")
    names = [(row[key], row["country"]) for row in gazetteer.countries() for key in keys if row[key]]
    names += [
        (name, row["country"])
        for row in gazetteer.data_rows("aliases.csv")
        for name in row["names"].split("|")
        # Beside "China", these two are rightly read as one name.
        if not name.startswith(("Hong Kong S", "Macao S", "Macau S"))
    ]
    recogniser = Recogniser()
    for _ in range(3000):
        chosen = rng.choices(names, k=rng.randint(1, 5))
        case = rng.choice([str, str.upper, str.lower])
        cell = rng.choice(FORMS)([case(name) for name, _ in chosen])
        assert [country for _, country in recogniser.mentions(cell)] == [code for _, code in chosen], cell


@pytest.mark.parametrize("unit", ["[", "{", "'", '"', "\\'", " ", "(", "a and ", "a:", "-", "x,"])
def test_a_huge_cell_has_no_country(unit):
    for cell in (unit * 20_000, f"[{unit * 20_000}]", f"x{unit * 20_000}x"):
        assert not any(country for _, country in Recogniser().mentions(cell))
