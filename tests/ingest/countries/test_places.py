"""A column of places is not read as lists of countries, nor a column of lists as places."""

import random

import polars as pl
import pytest

from geofair_db import InputError
from geofair_db.ingest.countries import gazetteer
from geofair_db.ingest.countries.cells import Recogniser
from geofair_db.ingest.countries.column import read_column

TOWNS = {"Porto, Portugal": "PT", "Osaka, Japan": "JP"}
LISTS = {"Portugal, Japan": "PT JP", "Chile, Peru, Spain": "CL PE ES"}
# Each cell, with its countries as a place and as a list.
EITHER = {
    "Granada, Nicaragua": ("NI", "GD NI"),
    "Norfolk, England": ("GB", "NF GB"),
    "Luxembourg, Belgium": ("BE", "LU BE"),
    "Georgia, United States": ("US", "GE US"),
    "USA, Georgia": ("US", "US GE"),
    "IL, USA": ("US", "IL US"),
    "CA, US": ("US", "CA US"),
    "Peru, IN": ("", "PE IN"),
    "Peru, IN, USA": ("US", "PE IN US"),
    "Peru, Indiana": ("", "PE"),
    "Peru, Indiana, USA": ("US", "PE US"),
    "Guam, USA": ("GU", "GU US"),
    "Mali, Guinea | Japan": ("GN JP", "ML GN JP"),
}


def read(cells, aliases=None):
    """Return the countries of each cell, and the notes."""
    table = pl.DataFrame({"cell": list(cells), "country": list(cells)})
    column = read_column(table, Recogniser(aliases))
    codes = column.rows.group_by("cell", maintain_order=True).agg(
        pl.col("country").drop_nulls().unique(maintain_order=True).str.join(" ")
    )
    return dict(codes.rows()), " ".join(column.notes)


@pytest.mark.parametrize("cell", EITHER)
def test_the_other_cells_show_what_a_comma_means(cell):
    as_place, as_list = EITHER[cell]
    found, notes = read([cell, *TOWNS])
    assert found == {cell: as_place} | TOWNS
    assert "read as one place each" in notes
    assert read([cell, *LISTS])[0] == {cell: as_list} | LISTS


def test_towns_with_the_names_of_countries_are_not_those_countries():
    cells = ["Mexico, Missouri", "Denmark, Western Australia", "Holland, Manitoba", "Jordan, NY"]
    assert read([*cells, "Japan"])[0] == dict.fromkeys(cells, "") | {"Japan": "JP"}


def test_an_alias_for_a_state_does_not_make_its_towns_lists():
    found, _ = read(["Mexico, Missouri", "Joplin, Missouri"], {"missouri": ["US"]})
    assert set(found.values()) == {"US"}


def test_a_town_that_no_table_knows_goes_with_many_others():
    towns = [f"Town {number}, Canada" for number in range(10)]
    assert set(read([*towns, "Jordan, Canada"])[0].values()) == {"CA"}


@pytest.mark.parametrize(
    "cells",
    [
        {"Spain, Narnia": "ES"},
        {"Spain, Narnia, Japan": "ES JP"},
        {"Narnia, Spain, Japan": "ES JP"},
        {"Spian, Japan": "JP", "Chile, Peru": "CL PE"},
        {"CA, US": "CA US", "QQ, FR": "FR"},
        {"Narnia, IT, ES": "IT ES", "Oz Land, IT": "IT", "FR, DE": "FR DE", "JP, KR": "JP KR"},
        {"Los Angeles, CA": "", "Chile, Peru": "CL PE"},
        {"Deutschland, USA": "DE US"},
    ],
)
def test_an_unknown_name_does_not_turn_lists_into_places(cells):
    assert read(cells)[0] == cells


def test_a_cell_that_nothing_settles_is_refused_until_an_alias_does():
    cells = ["Luxembourg, Belgium", "Japan"]
    with pytest.raises(InputError, match='"Luxembourg, Belgium" could be one place or two countries'):
        read(cells)
    assert read(cells, {"luxembourg , belgium": ["LU", "BE"]})[0][cells[0]] == "LU BE"


def test_a_column_of_both_places_and_lists_is_refused_until_the_lists_have_bars():
    with pytest.raises(
        InputError, match=r'both places, such as "Osaka, Japan", and lists, such as "Chile, Peru"'
    ):
        read([*TOWNS, "Chile, Peru"])
    assert read([*TOWNS, "Chile|Peru"])[0] == TOWNS | {"Chile|Peru": "CL PE"}


@pytest.mark.parametrize("key", ["name", "country", "alpha_3"])
def test_random_lists_with_some_slips_keep_every_country(key):
    chance = random.Random(key)
    countries = [row for row in gazetteer.countries() if row[key] and row["country"] != "NA"]
    cells = {}
    for number in range(500):
        chosen = chance.sample(countries, chance.randint(2, 4))
        names = [row[key] for row in chosen]
        if number % 10 == 0:
            names.insert(chance.randint(0, len(names)), "Narnia")
        cells[", ".join(names)] = " ".join(row["country"] for row in chosen)
    assert read(cells)[0] == cells


def test_every_region_counts_for_its_own_country_alone():
    names = {row["country"]: row["name"] for row in gazetteer.countries()}
    cells = {
        f"{row['name']}, {names[row['country']]}": row["country"]
        for row in gazetteer.data_rows("cldr_regions.csv")
        if row["country"] in ("US", "GB", "ES", "NG", "BE", "PE", "CD")
    }
    assert read(cells)[0] == cells
