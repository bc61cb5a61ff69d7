"""Settle whether "Hong Kong, China" is one place or two countries, by what commas do in its column."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from geofair_db.ingest.countries.cells import Mention
from geofair_db.ingest.countries.list_cells import entries
from geofair_db.text import quoted

# The places with a code of their own that sources write before a country's name. This states no view.
WRITTEN_BEFORE = {
    "AU": "CC CX NF",
    "CN": "HK MO TW",
    "DK": "FO GL",
    "FI": "AX",
    "FR": "BL GF GP MF MQ NC PF PM RE WF YT",
    "GB": "AI BM FK GG GI IM JE KY MS SH TC VG",
    "NL": "AW BQ CW SX",
    "NO": "SJ",
    "NZ": "CK NU TK",
    "US": "AS GU MP PR VI",
}
_COMMA = re.compile(r"(?<!\s)\s*+[,\uff0c]\s*")


def settle_places(
    cells: Sequence[str], mentions: list[list[Mention]]
) -> tuple[list[list[Mention]], tuple[str, ...]]:
    """Return each cell's mentions, and a note if there was a choice to make.

    A territory before its country is a list only if some cell has a comma between two other countries.
    """
    # For each cell, by its number, the positions of the mentions that may be such a territory.
    territories: dict[int, list[int]] = {}
    first_list = None
    for number, (cell, found) in enumerate(zip(cells, mentions, strict=True)):
        for position in _before_commas(cell, found):
            if _is_territory_of(found[position], found[position + 1]):
                territories.setdefault(number, []).append(position)
            elif first_list is None:
                first_list = cell
    if not territories:
        return mentions, ()

    number = min(territories)
    position = territories[number][0]
    example = quoted(f"{mentions[number][position].name}, {mentions[number][position + 1].name}")
    if first_list:
        why = f"two countries, since commas part countries here, as in {quoted(first_list, 60)}"
        return mentions, (f"{example} was read as {why}. If it is one place, say so with --aliases.",)
    kept = list(mentions)
    for number, positions in territories.items():
        countries_after = {position + 1 for position in positions}
        kept[number] = [
            each for position, each in enumerate(mentions[number]) if position not in countries_after
        ]
    why = "one place, since no comma parts other countries here"
    return kept, (f"{example} was read as {why}. If it is a list, say so with --aliases.",)


def _before_commas(cell: str, found: list[Mention]) -> Iterator[int]:
    """Yield the position of each country that has another after it, with only a comma between them."""
    if len(found) < 2 or not _COMMA.search(cell):
        return
    texts = (
        entry if isinstance(entry, str) else "|".join(entry.values()) for entry in entries(cell) or [cell]
    )
    text = _COMMA.sub(",", "|".join(texts))
    for position, (first, second) in enumerate(pairwise(found)):
        differ = first.country and second.country not in (None, first.country)
        if differ and _COMMA.sub(",", f"{first.name},{second.name}") in text:
            yield position


def _is_territory_of(first: Mention, second: Mention) -> bool:
    """Codes, as in "HK, CN", are a list."""
    is_code = len(first.name) < 4 and first.name.isascii()
    return not is_code and first.country in WRITTEN_BEFORE.get(second.country or "", "").split()
