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


def settled(
    cells: Sequence[str], mentions: list[list[Mention]]
) -> tuple[list[list[Mention]], tuple[str, ...]]:
    """Return each cell's mentions, and a note if there was a choice to make.

    Such a pair is a list only if some cell has a comma between two other countries.
    """
    places: dict[int, list[int]] = {}
    listed = None
    for number, (cell, found) in enumerate(zip(cells, mentions, strict=True)):
        for at in _before_commas(cell, found):
            if _is_place(*found[at : at + 2]):
                places.setdefault(number, []).append(at)
            else:
                listed = listed or cell
    if not places:
        return mentions, ()
    number, (at, *_) = next(iter(places.items()))
    name = quoted(", ".join(mention.name for mention in mentions[number][at : at + 2]))
    if listed:
        why = f"two countries, since commas part countries here, as in {quoted(listed, 60)}"
        return mentions, (f"{name} was read as {why}. If it is one place, say so with --aliases.",)
    kept = [
        [mention for at, mention in enumerate(found) if at - 1 not in places.get(number, ())]
        for number, found in enumerate(mentions)
    ]
    why = "one place, since no comma parts other countries here"
    return kept, (f"{name} was read as {why}. If it is a list, say so with --aliases.",)


def _before_commas(cell: str, found: list[Mention]) -> Iterator[int]:
    """Yield the place of each country that has another after it, with only a comma between them."""
    if len(found) < 2 or not _COMMA.search(cell):
        return
    texts = (
        entry if isinstance(entry, str) else "|".join(entry.values()) for entry in entries(cell) or [cell]
    )
    text = _COMMA.sub(",", "|".join(texts))
    for at, (first, second) in enumerate(pairwise(found)):
        differ = first.country and second.country not in (None, first.country)
        if differ and _COMMA.sub(",", f"{first.name},{second.name}") in text:
            yield at


def _is_place(first: Mention, second: Mention) -> bool:
    """Codes, as in "HK, CN", are a list."""
    is_code = len(first.name) < 4 and first.name.isascii()
    return not is_code and first.country in WRITTEN_BEFORE.get(second.country or "", "").split()
