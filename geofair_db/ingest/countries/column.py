"""Read a whole column of country cells, each distinct cell once, and settle what NA means in it."""

import re
from dataclasses import dataclass

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.countries import places
from geofair_db.ingest.countries.cells import Mention, Recogniser
from geofair_db.text import counted, quoted

MAX_UNRECOGNISED_CELLS = 20_000
_AMBIGUOUS = {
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


def read_column(table: pl.DataFrame, recogniser: Recogniser) -> CountryColumn:
    """Recognise the cells in the column `country`.

    NA is Namibia among alpha-2 codes. Among names or other codes it is what R writes for an empty cell.

    >>> for cells in (["NA", "France"], ["NA", "FR"]):
    ...     print(read_column(pl.DataFrame({"country": cells}), Recogniser()).rows["country"].to_list())
    [None, 'FR']
    ['NA', 'FR']
    """
    cells = table["country"].drop_nulls().value_counts().sort("country")
    mentions, of_places = places.settled(texts := cells["country"].to_list(), _recognise(texts, recogniser))
    names = pl.DataFrame(
        {
            "cell_no": [number for number, found in enumerate(mentions) for _ in found],
            "name": [mention.name for found in mentions for mention in found],
            "code": [mention.country for found in mentions for mention in found],
        },
        schema={"cell_no": pl.UInt32, "name": pl.String, "code": pl.String},
    ).join(cells.with_row_index("cell_no"), on="cell_no", maintain_order="left")
    names, notes = (names, ()) if recogniser.has_alias("NA") else _settle_na(names)
    rows = table.join(
        names.select("country", "name", "code"), on="country", how="left", maintain_order="left_right"
    )
    return CountryColumn(rows.with_columns(country="code").drop("code"), (*notes, *of_places))


def describe(name: str) -> str:
    """Return a name that was not recognised, for a message."""
    choice = _AMBIGUOUS.get(name.lower())
    if re.search(r", \S+$", name):
        return f"{quoted(name, 60)} (a place, and not a country?)"
    return quoted(name, 60) + (f" (ambiguous: write {choice})" if choice else "")


def _recognise(cells: list[str], recogniser: Recogniser) -> list[list[Mention]]:
    mentions = []
    failed = 0
    for cell in cells:
        mentions.append(found := recogniser.mentions(cell))
        failed += bool(found) and not any(mention.country for mention in found)
        if failed > MAX_UNRECOGNISED_CELLS:
            raise InputError(
                f"Over {MAX_UNRECOGNISED_CELLS:,} different cells, such as {quoted(cell, 60)}, name no "
                "country. Name the right column with --country."
            )
    return mentions


def _settle_na(names: pl.DataFrame) -> tuple[pl.DataFrame, tuple[str, ...]]:
    spelt_na = pl.col("name").is_in(["NA", "Na", "nA", "na"])
    # An object has a field for the code, so its NA is never a gap.
    doubtful = spelt_na & ~pl.col("country").str.contains(":", literal=True)
    rows = int(names.filter(doubtful)["count"].sum())
    if not rows:
        return names, ()
    others = names.filter(pl.col("code").is_not_null() & ~spelt_na)
    alpha_2 = others.filter(pl.col("name").str.contains("^[A-Za-z]{2}$"))
    start = f"NA, in {counted(rows, 'row')}, was read as"
    if 2 * int(alpha_2["count"].sum()) >= int(others["count"].sum()):
        return names, (f"{start} Namibia. If it means no country, say so with --aliases.",)
    note = f"{start} empty, since most of the column is not alpha-2 codes. For Namibia, use --aliases."
    return names.filter(~doubtful), (note,)
