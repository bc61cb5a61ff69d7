"""Settle whether the commas of a column part countries, as in "France, Italy", or the parts of one place.

One cell often cannot tell: "Granada, Spain" and "Georgia, USA" each hold the names of two countries.
So the cells that can tell are counted, and decide for the whole column.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from geofair_db.errors import InputError
from geofair_db.ingest.countries.cells import Mention, Recogniser
from geofair_db.ingest.countries.list_cells import entries
from geofair_db.ingest.countries.regions import is_region, is_region_of, is_territory_of
from geofair_db.text import quoted

# A few towns have the name of a country, such as "Lebanon, USA". More than this share of such are lists.
MAX_LISTS_AMONG_PLACES = 0.1
_COMMA = re.compile(r"(?<!\s)\s*+[,\uff0c]\s*")

# Names that follow each other in a cell, with only commas between them.
Chain = list[Mention]


@dataclass
class CommaEvidence:
    """The chains of a column that are surely places, surely lists, or could well be either."""

    places: list[Chain] = field(default_factory=list)
    lists: list[Chain] = field(default_factory=list)
    unclear: list[Chain] = field(default_factory=list)

    def add(self, chain: Chain, recogniser: Recogniser) -> None:
        """Count a chain. Some, such as "CA, US" and "Hong Kong, China", show nothing and go by the rest."""
        if _is_surely_a_place(chain):
            self.places.append(chain)
        elif len(chain) == 1:
            return
        elif _is_unclear(chain[-2], chain[-1], recogniser):
            self.unclear.append(chain)
        elif any(_is_surely_a_list(first, second) for first, second in pairwise(chain)):
            self.lists.append(chain)

    def shows_places(self) -> bool:
        """Say whether the column holds places. Refuse it if there is no telling."""
        if len(self.places) > len(self.lists):
            if len(self.lists) > MAX_LISTS_AMONG_PLACES * len(self.places):
                raise InputError(
                    f"The countries hold both places, such as {_shown(self.places[0])}, and lists, such as "
                    f'{_shown(self.lists[0])}. Write "|" between the countries of a list, or say what those '
                    "cells mean with --aliases."
                )
            return True
        if self.unclear and not self.lists:
            raise InputError(
                f"{_shown(self.unclear[0])} could be one place or two countries, and no other cell shows "
                'what commas mean here. Write only the country, or "|" between two, or say what the cell '
                "means with --aliases."
            )
        return False


def settle_commas(
    cells: Sequence[str], mentions: list[list[Mention]], recogniser: Recogniser
) -> tuple[list[list[Mention]], tuple[str, ...]]:
    """Return the mentions of each cell as its column shows them to be meant, and notes on any choice."""
    chains_by_cell = {
        number: _chains(cell, mentions[number])
        for number, cell in enumerate(cells)
        if _COMMA.search(cell) and not recogniser.has_alias(cell)
    }
    evidence = CommaEvidence()
    for chains in chains_by_cell.values():
        for chain in chains:
            evidence.add(chain, recogniser)
    holds_places = evidence.shows_places()
    holds_lists = bool(evidence.lists) and not holds_places
    lists_codes = holds_lists and any(len(chain[-1].name) == 2 for chain in evidence.lists)

    def reading(chain: Chain) -> Chain:
        if holds_places:
            return _as_place(_without_countries_of_territories(chain))
        if lists_codes:
            return _with_codes_freed(chain, recogniser)
        return chain if holds_lists else _without_countries_of_territories(chain)

    settled = list(mentions)
    for number, chains in chains_by_cell.items():
        settled[number] = [mention for chain in chains for mention in reading(chain)]
    if holds_places:
        return settled, (_note_on_places(evidence),)
    all_chains = (chain for chains in chains_by_cell.values() for chain in chains)
    return settled, _note_on_doubtful_pair(all_chains, evidence)


def _chains(cell: str, mentions: list[Mention]) -> list[Chain]:
    """Cut a cell's mentions wherever something other than a comma parts them."""
    listed = entries(cell) or [cell]
    texts = (entry if isinstance(entry, str) else "|".join(entry.values()) for entry in listed)
    text = _COMMA.sub(",", "|".join(texts))
    chains: list[Chain] = []
    for mention in mentions:
        if chains and f"{chains[-1][-1].name},{mention.name}".replace(", ", ",") in text:
            chains[-1].append(mention)
        else:
            chains.append([mention])
    return chains


def _is_surely_a_place(chain: Chain) -> bool:
    """Find "Lebanon, Tennessee", "Leeds, UK" and "Los Angeles, CA", but not "France, Narnia, Italy"."""
    *before, last = chain
    if last.town_and_state:
        return True
    if not before:
        return False
    if not last.country:
        return is_region(last.name)
    if before[-1].country:
        return False
    if is_region_of(before[-1].name, last.country):
        return True
    return not before[-1].is_short and not any(mention.country for mention in before)


def _is_unclear(first: Mention, second: Mention, recogniser: Recogniser) -> bool:
    """Find "Georgia, USA" and "Lebanon, TN", and "Lebanon, Tennessee" where an alias makes that a country."""
    if not _are_two_countries(first, second) or _is_territory(first, second):
        return False
    if len(first.name) == len(second.name) == 2:
        return False
    if is_region_of(first.name, second.country):
        return True
    if recogniser.has_alias(second.name):
        return is_region_of(second.name, second.country)
    return _ends_in_state_code(first, second)


def _is_surely_a_list(first: Mention, second: Mention) -> bool:
    if not _are_two_countries(first, second) or _is_territory(first, second):
        return False
    return not is_region_of(first.name, second.country) and not is_region_of(second.name, first.country)


def _are_two_countries(first: Mention, second: Mention) -> bool:
    return bool(first.country and second.country) and first.country != second.country


def _is_territory(first: Mention, second: Mention) -> bool:
    """Find "Hong Kong, China". Codes, as in "HK, CN", are a list."""
    return is_territory_of(first.country, second.country) and not first.is_short


def _ends_in_state_code(first: Mention, second: Mention) -> bool:
    """Addresses in the US often leave out the country."""
    return not first.is_short and second.is_short and is_region_of(second.name, "US")


def _as_place(chain: Chain) -> Chain:
    """Keep the one country that a place is in, and the names that are no country."""
    if len(chain) == 1:
        return chain
    first = chain[0]
    last = chain[-1]
    ends_in_country = last.country and not _ends_in_state_code(chain[-2], last)
    if is_region_of(chain[1].name, first.country) and (len(chain) == 2 or not last.country):
        country = first  # As in "USA, Georgia".
    elif ends_in_country:
        country = last
    else:
        return [Mention(_written(chain), None)]
    return [mention for mention in chain if mention is country or not mention.country]


def _without_countries_of_territories(chain: Chain) -> Chain:
    return [chain[0], *(second for first, second in pairwise(chain) if not _is_territory(first, second))]


def _with_codes_freed(chain: Chain, recogniser: Recogniser) -> Chain:
    """Among lists of codes, the IT of "Narnia, IT" is Italy, and not a state."""
    freed = []
    for mention in chain:
        if mention.town_and_state:
            unknown, code = mention.town_and_state
            freed += [Mention(unknown, None), *recogniser.mentions(code)]
        else:
            freed.append(mention)
    return freed


def _note_on_places(evidence: CommaEvidence) -> str:
    return (
        f"Names with commas between them were read as one place each, like {_shown(evidence.places[0])}. "
        'If they are lists, write "|" between the countries, or explain the unknown names with --aliases.'
    )


def _note_on_doubtful_pair(chains: Iterator[Chain], evidence: CommaEvidence) -> tuple[str, ...]:
    """Say how the first pair like "Hong Kong, China" or "Georgia, USA" was read."""
    territories = ([*pair] for chain in chains for pair in pairwise(chain) if _is_territory(*pair))
    example = next(territories, None) or next(iter(evidence.unclear), None)
    if example is None:
        return ()
    if evidence.lists:
        why = f"two countries, since commas part countries here, as in {_shown(evidence.lists[0])}"
        return (f"{_shown(example)} was read as {why}. If it is one place, say so with --aliases.",)
    why = "one place, since no comma parts other countries here"
    return (f"{_shown(example)} was read as {why}. If it is a list, say so with --aliases.",)


def _written(chain: Chain) -> str:
    return ", ".join(mention.name for mention in chain)


def _shown(chain: Chain) -> str:
    return quoted(_written(chain), 60)
