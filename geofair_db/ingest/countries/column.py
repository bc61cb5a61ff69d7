"""Read a whole column of country cells, each distinct cell once, and settle what NA means in it."""

from dataclasses import dataclass

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest import Column, Role
from geofair_db.ingest.countries import places
from geofair_db.ingest.countries.cells import Mention, Recogniser
from geofair_db.text import counted, quoted

NAME_HEADERS = (
    *("country", "countries", "country_name", "country_names", "author_country", "artist_country"),
    *("production_country", "production_countries", "origin_country", "origin_countries"),
    *("country_of_origin", "countries_of_origin"),
)
CODE_HEADERS = (
    *("country_code", "country_codes", "country_iso", "iso_3166_1", "iso_3166", "iso_code", "iso", "iso2"),
    *("iso3", "alpha_2", "alpha_3", "origin", "nation", "nationality", "pays", "país", "land", "paese"),
)
MAX_UNRECOGNISED_CELLS = 20_000
# For each name that could mean two countries, the advice on what to write.
AMBIGUOUS = {
    "cs": "CSHH for Czechoslovakia or CSXX for Serbia and Montenegro",
    "korea": "KR or KP",
    "virgin islands": "VG or VI",
}


@dataclass(frozen=True)
class CountryColumn:
    """The rows of a table, once for each name in their cell and in its order.

    `rows` gains the column `name`, and `country` is now that name's code. Both are null for an empty cell.
    """

    rows: pl.DataFrame
    notes: tuple[str, ...]


def country_role(given: Column | None, *, required: bool = True) -> Role:
    """Return the role of a column of country cells."""
    return Role(
        "country", NAME_HEADERS, given, required=required, complete=False, fallback=CODE_HEADERS, several=True
    )


def read_column(table: pl.DataFrame, recogniser: Recogniser) -> CountryColumn:
    """Recognise the cells in the column `country`.

    NA is Namibia among alpha-2 codes. Among names or other codes it is what R writes for an empty cell.

    >>> for cells in (["NA", "France"], ["NA", "FR"]):
    ...     print(read_column(pl.DataFrame({"country": cells}), Recogniser()).rows["country"].to_list())
    [None, 'FR']
    ['NA', 'FR']
    """
    cells = table["country"].drop_nulls().value_counts().sort("country")
    texts = cells["country"].to_list()
    mentions, notes = places.settle_commas(texts, _recognise(texts, recogniser), recogniser)
    names = _one_row_for_each_name(cells, mentions)
    if not recogniser.has_alias("NA"):
        names, about_na = _settle_na(names)
        notes = about_na + notes
    rows = table.join(
        names.select("country", "name", "code"), on="country", how="left", maintain_order="left_right"
    )
    return CountryColumn(rows.with_columns(country="code").drop("code"), notes)


def describe(name: str) -> str:
    """Return a name that was not recognised, for a message."""
    shown = quoted(name, 60)
    if ", " in name:
        return f"{shown} (a place, and not a country?)"
    if name.lower() in AMBIGUOUS:
        return f"{shown} (ambiguous: write {AMBIGUOUS[name.lower()]})"
    return shown


def _recognise(cells: list[str], recogniser: Recogniser) -> list[list[Mention]]:
    """Return the mentions in each cell. A column of titles is refused without being read to its end."""
    mentions = []
    unrecognised_cells = 0
    for cell in cells:
        found = recogniser.mentions(cell)
        mentions.append(found)
        if found and not any(mention.country for mention in found):
            unrecognised_cells += 1
        if unrecognised_cells > MAX_UNRECOGNISED_CELLS:
            raise InputError(
                f"Over {MAX_UNRECOGNISED_CELLS:,} different cells, such as {quoted(cell, 60)}, name no "
                "country. Name the right column with --country."
            )
    return mentions


def _one_row_for_each_name(cells: pl.DataFrame, mentions: list[list[Mention]]) -> pl.DataFrame:
    """Return each name and its code, beside its cell (`country`) and that cell's `count` of rows."""
    names = pl.DataFrame(
        {
            "cell_no": [number for number, found in enumerate(mentions) for _ in found],
            "name": [mention.name for found in mentions for mention in found],
            "code": [mention.country for found in mentions for mention in found],
        },
        schema={"cell_no": pl.UInt32, "name": pl.String, "code": pl.String},
    )
    return names.join(cells.with_row_index("cell_no"), on="cell_no", maintain_order="left")


def _settle_na(names: pl.DataFrame) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Drop NA, unless at least half of the other countries are alpha-2 codes. Return a note on the choice."""
    is_na = pl.col("name").is_in(["NA", "Na", "nA", "na"])
    # An object has a field for the code, so its NA is never a gap.
    is_in_object = pl.col("country").str.contains(":", literal=True)
    is_doubtful = is_na & ~is_in_object
    doubtful_rows = int(names.filter(is_doubtful)["count"].sum())
    if not doubtful_rows:
        return names, ()
    others = names.filter(pl.col("code").is_not_null() & ~is_na)
    alpha_2 = others.filter(pl.col("name").str.contains("^[A-Za-z]{2}$"))
    start = f"NA, in {counted(doubtful_rows, 'row')}, was read as"
    if 2 * int(alpha_2["count"].sum()) >= int(others["count"].sum()):
        return names, (f"{start} Namibia. If it means no country, say so with --aliases.",)
    note = f"{start} empty, since most of the column is not alpha-2 codes. For Namibia, use --aliases."
    return names.filter(~is_doubtful), (note,)
