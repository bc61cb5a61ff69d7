"""Read a whole column of country cells, which is where the meaning of NA is settled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from geofair_db.countries.cells import Mention, Recogniser
from geofair_db.countries.gazetteer import spelling
from geofair_db.errors import InputError
from geofair_db.text import quoted


@dataclass(frozen=True)
class Column:
    """What each distinct cell lists."""

    mentions: list[list[Mention]]
    rows_with_na: int
    na_is_namibia: bool


def read_column(cells: Sequence[str], rows: Sequence[int], recogniser: Recogniser) -> Column:
    """Recognise distinct cells, given the number of rows that hold each.

    NA is Namibia among alpha-2 codes. Among names or other codes it is what R writes for an empty cell.

    >>> read_column(["NA", "France"], [1, 5], Recogniser()).mentions[0]
    []
    >>> read_column(["NA", "FR"], [1, 5], Recogniser()).mentions[0]
    [Mention(name='NA', country='NA')]
    """
    mentions = [recogniser.mentions(cell) for cell in cells]
    with_na = [
        number
        for number, found in enumerate(mentions)
        # An object has a field for the code, so its NA is never a gap.
        if any(map(_is_na, found)) and ":" not in cells[number] and not recogniser.has_alias("NA")
    ]
    if not with_na:
        return Column(mentions, 0, True)
    lead_of_alpha_2 = sum(
        count if len(mention.name) == 2 and mention.name.isascii() and mention.name.isalpha() else -count
        for found, count in zip(mentions, rows, strict=True)
        for mention in found
        if mention.country and not _is_na(mention)
    )
    na_is_namibia = lead_of_alpha_2 >= 0
    if not na_is_namibia:
        for number in with_na:
            mentions[number] = [mention for mention in mentions[number] if not _is_na(mention)]
    return Column(mentions, sum(rows[number] for number in with_na), na_is_namibia)


def with_aliases(aliases: Iterable[tuple[str | None, str | None]]) -> Recogniser:
    """Return a recogniser that also knows the user's names, each with a cell of the countries it stands for."""
    plain = Recogniser()
    meanings: dict[str, list[str]] = {}
    for name, cell in aliases:
        found = plain.mentions(cell or "")
        if unknown := [mention.name for mention in found if not mention.country]:
            raise InputError(
                f"The alias {quoted(name)} stands for {quoted(unknown[0])}, which is not a country that is "
                "recognised. Give its alpha-2 code, or nothing for no country. Nothing was written."
            )
        if not name or not name.strip():
            raise InputError(f"An alias for {quoted(cell)} has no name. Fill it in. Nothing was written.")
        countries = [mention.country for mention in found if mention.country]
        if meanings.setdefault(spelling(name) or name.strip(), countries) != countries:
            raise InputError(f"The alias {quoted(name)} has two meanings. Keep one. Nothing was written.")
    return Recogniser(meanings)


def _is_na(mention: Mention) -> bool:
    return mention.country == "NA" and len(mention.name) == 2 and mention.name.upper() == "NA"
