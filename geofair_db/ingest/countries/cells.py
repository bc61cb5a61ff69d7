"""Find the countries in one cell."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from geofair_db.ingest.countries.gazetteer import codes, spelling
from geofair_db.ingest.countries.list_cells import entries
from geofair_db.ingest.countries.names import country_of, country_of_halves, is_nothing

# No name holds one of these.
_BARS = re.compile("[|;\n\r\t\uff1b\uff5c]")
# Some names hold one of these. The slash of N/A is not one.
_COMMAS = re.compile(r"[,\uff0c\u3001\uff0f\u060c]|(?<!\b[Nn])/|/(?![Aa]\b)")
_CONJUNCTIONS = re.compile(r" and | ?[&+] ?| - ", re.IGNORECASE)
_QUALIFIER = re.compile(r"(the )?(d[eé]m|r[eé]p|d\.? ?r\b)", re.IGNORECASE)
# Scraped pages keep their entities, some of them escaped twice.
_ENTITY = re.compile(r"&(?:amp;)*(#?\w+;)")
_STATE = re.compile(r"(?!U\.?[SK])[A-Z]\.?[A-Z]\.?|Georgia", re.IGNORECASE)
# Chinese and Japanese have no spaces within a name.
_UNSPACED = re.compile(r"[\s\u3040-\u30ff\u3400-\u9fff]+")
_LONGEST_RUN = 3
_MOST_CONJUNCTIONS = 20
_COUNTRY_KEYS = re.compile(r"iso.*|alpha.?[23]|cca[23]|(country.?)?(code|name)|country|label", re.IGNORECASE)


class Mention(NamedTuple):
    """A name as written, and its country if it has one."""

    name: str
    country: str | None


class Recogniser:
    """Reads cells, and remembers each name that it has looked up.

    The user's aliases, keyed by their spelling, come before all else.
    One that stands for no country makes its name an empty cell.
    """

    def __init__(self, aliases: Mapping[str, Sequence[str]] | None = None) -> None:
        self._aliases = aliases or {}
        self._whole = cache(self._whole)  # type: ignore[method-assign]
        self._joined = cache(self._joined)  # type: ignore[method-assign]

    def has_alias(self, name: str) -> bool:
        """Say whether the user settled what this name means."""
        return bool(self._aliases) and (spelling(name) or name) in self._aliases

    def mentions(self, cell: str) -> list[Mention]:
        """Return what the cell lists, in order.

        >>> [country for _, country in Recogniser().mentions("Korea, Republic of, U.S.A. / N/A | Narnia")]
        ['KR', 'US', None]
        """
        listed = entries(cell := cell.strip())
        if listed is None or self.has_alias(cell):
            return self._in_text(cell)
        found = [self._in_text(e) if isinstance(e, str) else self._in_object(e) for e in listed]
        return [mention for mentions in found for mention in mentions]

    def _in_object(self, fields: Mapping[str, str]) -> list[Mention]:
        values = [value for key, value in fields.items() if _COUNTRY_KEYS.fullmatch(key)]
        if not values:  # Freebase keys each name by an id.
            return [mention for value in fields.values() for mention in self._in_text(value)]
        readings = [found for value in values if (found := self._in_text(value))]
        recognised = [found for found in readings if all(mention.country for mention in found)]
        return recognised[0] if recognised else readings[-1] if readings else []

    def _in_text(self, text: str) -> list[Mention]:
        if self.has_alias(text):
            return list(self._whole(text))
        found: list[Mention] = []
        for stretch in _BARS.split(_ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), text)):
            pieces = [piece for piece in map(str.strip, _COMMAS.split(stretch)) if piece]
            found += self._without_states(self._in_pieces(pieces, ", "))
        return found

    def _without_states(self, mentions: Iterable[Mention]) -> list[Mention]:
        """After a name that is no country, a code may be a state's: "Los Angeles, CA" is not Canada."""
        kept: list[Mention] = []
        for name, country in mentions:
            after_place = bool(kept) and not kept[-1].country and len(kept[-1].name) > 3
            if after_place and _STATE.fullmatch(name) and not self.has_alias(name):
                kept[-1] = Mention(f"{kept[-1].name}, {name}", None)
            else:
                kept.append(Mention(name, country))
        return kept

    def _in_pieces(self, pieces: Sequence[str], glue: str) -> Iterator[Mention]:
        """Take the longest name at each place, so that "Virgin Islands, U.S." is not the United States."""
        start = 0
        while start < len(pieces):
            for length in range(min(_LONGEST_RUN, len(pieces) - start), 1, -1):
                if (found := self._joined(tuple(pieces[start : start + length]), glue)) is not None:
                    break
            else:
                length, found = 1, self._whole(pieces[start])
            yield from found
            start += length

    def _joined(self, pieces: tuple[str, ...], glue: str) -> tuple[Mention, ...] | None:
        name = glue.join(pieces)
        found = self._known(name)
        if found is not None or len(pieces) != 2 or glue != ", ":
            return found
        if country := country_of_halves(*pieces):
            return (Mention(name, country),)
        # Words that we cannot read after "Congo" may well make it the other Congo.
        if pieces[0].lower() == "congo" and _QUALIFIER.match(pieces[1]) and not self._known(pieces[1]):
            return (Mention(name, None),)
        return None

    def _whole(self, piece: str) -> tuple[Mention, ...]:
        bare = piece.strip("\"'\u201c\u201d ")
        found = self._known(bare)
        if found is None and is_nothing(bare):
            return ()
        return found if found is not None else self._run_together(bare) or (Mention(piece, None),)

    def _known(self, name: str) -> tuple[Mention, ...] | None:
        if self.has_alias(name):
            return tuple(Mention(name, country) for country in self._aliases[spelling(name) or name])
        country = None if is_nothing(name) else country_of(name)
        return (Mention(name, country),) if country else None

    def _run_together(self, text: str) -> tuple[Mention, ...]:
        """Read "France and Italy" or "FR IT", but only if every part is a country."""
        parts = [part for part in map(str.strip, _CONJUNCTIONS.split(f" {text}")) if part]
        if _UNSPACED.fullmatch(text) or all(word in codes() and word.isalpha() for word in text.split()):
            parts = text.split()
        if parts == [text] or len(parts) > _MOST_CONJUNCTIONS:
            return ()
        found = tuple(self._in_pieces(parts, " and "))
        return found if all(mention.country for mention in found) else ()
