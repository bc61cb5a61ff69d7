"""Find the countries in one cell."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from geofair_db.ingest.countries.gazetteer import LONGEST_CODE, codes, spelling
from geofair_db.ingest.countries.list_cells import entries
from geofair_db.ingest.countries.names import (
    MAX_WORDS_IN_A_NAME,
    country_of,
    country_of_halves,
    country_of_inverted,
    is_nothing,
)
from geofair_db.ingest.countries.regions import is_region_of, is_territory_of

# No name holds one of these. The last two are the wide forms of Chinese and Japanese.
_BARS = re.compile("[|;\n\r\t\uff1b\uff5c]")
# Some names hold one of these: commas in several scripts, and slashes other than that of N/A.
_COMMAS = re.compile(r"[,\uff0c\u3001\uff0f\u060c]|(?<!\b[Nn])/|/(?![Aa]\b)")
_CONJUNCTIONS = re.compile(r" and | ?[&+] ?", re.IGNORECASE)
_CONJUNCTIONS_AND_DASHES = re.compile(f"{_CONJUNCTIONS.pattern}| - ", re.IGNORECASE)
_CODES_OF_ONE_LENGTH = re.compile(r"[A-Z]{2}(\s+[A-Z]{2})+|[A-Z]{3}(\s+[A-Z]{3})+")
# Among names, other short words are more likely a word, a number or the code of a state.
_SHORT_NAMES = re.compile(r"US|UK|[A-Z]{3}|.*[^\x00-\x7f].*")
_QUOTES = "\"'\u201c\u201d "
# The start of "Democratic Republic", in its many abbreviations.
_QUALIFIER = re.compile(r"(the )?(d[eé]m|r[eé]p|d\.? ?r\b)", re.IGNORECASE)
# Scraped pages keep their entities, some of them escaped twice.
_ENTITY = re.compile(r"&(?:amp;)*(#?\w+;)")
_STATE = re.compile(r"(?!U\.?[SK])[A-Z]\.?[A-Z]\.?|Georgia", re.IGNORECASE)
# Chinese and Japanese have no spaces within a name.
_UNSPACED = re.compile(r"[\s\u3040-\u30ff\u3400-\u9fff]+")
_MAX_PIECES_IN_A_NAME = 3
_MAX_JOINED_NAMES = 20
# The fields of an object that may hold a country.
_COUNTRY_KEYS = re.compile(r"iso.*|alpha.?[23]|cca[23]|(country.?)?(code|name)|country|label", re.IGNORECASE)


class Mention(NamedTuple):
    """A name as written, and its country if it has one."""

    name: str
    country: str | None

    @property
    def is_short(self) -> bool:
        """Whether the name is no longer than a code."""
        return len(self.name) <= LONGEST_CODE and self.name.isascii()

    @property
    def town_and_state(self) -> tuple[str, str] | None:
        """The two parts of a name such as "Los Angeles, CA", which was kept whole and has no country."""
        town, _, state = self.name.rpartition(", ")
        return (town, state) if town and not self.country and _STATE.fullmatch(state) else None


Mentions = tuple[Mention, ...]


def alias_key(name: str) -> str:
    """Return the key under which an alias is kept: its spelling, unless it is all punctuation."""
    return spelling(name) or name


class Recogniser:
    """Reads cells, and remembers each name that it has looked up.

    A cell is cut at its bars, and then at its commas into *pieces*. Since a name may hold commas, pieces are
    joined again wherever that gives a name. A piece that is no name is last tried as several.

    The user's aliases, by `alias_key`, come before all else. One that stands for no country makes its name
    an empty cell.
    """

    def __init__(self, aliases: Mapping[str, Sequence[str]] | None = None) -> None:
        self._aliases = aliases or {}
        self._in_one_piece = cache(self._in_one_piece)  # type: ignore[method-assign]
        self._as_one_name = cache(self._as_one_name)  # type: ignore[method-assign]

    def has_alias(self, name: str) -> bool:
        """Say whether the user settled what this name means."""
        return bool(self._aliases) and alias_key(name) in self._aliases

    def mentions(self, cell: str) -> list[Mention]:
        """Return what the cell lists, in order.

        >>> [country for _, country in Recogniser().mentions("Korea, Republic of, U.S.A. / N/A | Narnia")]
        ['KR', 'US', None]
        """
        cell = cell.strip()
        listed = entries(cell)
        if listed is None or self.has_alias(cell):
            return self._in_text(cell)
        found = []
        for entry in listed:
            found += self._in_text(entry) if isinstance(entry, str) else self._in_object(entry)
        return found

    def _in_object(self, fields: Mapping[str, str]) -> list[Mention]:
        """Take the first field that is wholly recognised, since a code and a name say the same."""
        values = [value for key, value in fields.items() if _COUNTRY_KEYS.fullmatch(key)]
        if not values:  # Freebase keys each name by an id.
            return [mention for value in fields.values() for mention in self._in_text(value)]
        last_reading: list[Mention] = []
        for value in values:
            reading = self._in_text(value)
            if reading and all(mention.country for mention in reading):
                return reading
            last_reading = reading or last_reading
        return last_reading

    def _in_text(self, text: str) -> list[Mention]:
        if self.has_alias(text):
            return list(self._in_one_piece(text))
        unescaped = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), text)
        found: list[Mention] = []
        for between_bars in _BARS.split(unescaped):
            pieces = _split(_COMMAS, between_bars)
            found += self._without_states(self._in_pieces(pieces, ", "))
        return found

    def _without_states(self, mentions: Iterable[Mention]) -> list[Mention]:
        """After a name that is no country, a code may be a state's: "Los Angeles, CA" is not Canada."""
        kept: list[Mention] = []
        for mention in mentions:
            follows_town = bool(kept) and _may_be_a_town(kept[-1])
            if follows_town and _STATE.fullmatch(mention.name) and not self.has_alias(mention.name):
                kept[-1] = Mention(f"{kept[-1].name}, {mention.name}", None)
            else:
                kept.append(mention)
        return kept

    def _in_pieces(self, pieces: Sequence[str], joiner: str) -> Iterator[Mention]:
        """Take the longest name at each point, so that "Virgin Islands, U.S." is not the United States."""
        start = 0
        while start < len(pieces):
            found, length = self._longest_name(tuple(pieces[start : start + _MAX_PIECES_IN_A_NAME]), joiner)
            yield from found
            start += length

    def _longest_name(self, pieces: tuple[str, ...], joiner: str) -> tuple[Mentions, int]:
        """Return what the pieces begin with, and how many of them that takes."""
        for length in range(len(pieces), 1, -1):
            found = self._as_one_name(pieces[:length], joiner)
            if found is not None:
                return found, length
        return self._in_one_piece(pieces[0]), 1

    def _as_one_name(self, pieces: tuple[str, ...], joiner: str) -> Mentions | None:
        """Return the meaning of the pieces together, or None if they are not one name."""
        name = joiner.join(pieces)
        found = self._look_up(name)
        if found is not None or len(pieces) != 2 or joiner != ", ":
            return found
        head, tail = pieces
        country = country_of_halves(head, tail)
        if country:
            return (Mention(name, country),)
        # Words that we cannot read after "Congo" may well make it the other Congo.
        if head.lower() == "congo" and _QUALIFIER.match(tail) and not self._look_up(tail):
            return (Mention(name, None),)
        return None

    def _in_one_piece(self, piece: str) -> Mentions:
        name = piece.strip(_QUOTES)
        found = self._look_up(name)
        if found is not None:
            return found
        if is_nothing(name):
            return ()
        country = country_of_inverted(name)
        if country:
            return (Mention(name, country),)
        return self._in_several_names(name) or (Mention(piece, None),)

    def _look_up(self, name: str) -> Mentions | None:
        """Return the meaning of an alias, a code or a name, or None if it is none of those."""
        if self.has_alias(name):
            return tuple(Mention(name, country) for country in self._aliases[alias_key(name)])
        country = None if is_nothing(name) else country_of(name)
        return (Mention(name, country),) if country else None

    def _in_several_names(self, text: str) -> Mentions:
        """Read a list with conjunctions or spaces. A part that is no country does not hide the others."""
        words = text.split()
        all_are_codes = all(word in codes() and word.isalpha() for word in words)
        if all_are_codes or _CODES_OF_ONE_LENGTH.fullmatch(text) or _UNSPACED.fullmatch(text):
            return self._in_parts(text, words)
        padded = f" {text}"  # For the "and" of "A, B, and C".
        found = self._in_parts(text, _split(_CONJUNCTIONS_AND_DASHES, padded))
        if found and all(mention.country for mention in found):
            return found
        # Before an unknown word, a dash may be part of a name: "Congo - Leopoldville" is not "Congo".
        return self._in_spaced_names(words) or self._in_parts(text, _split(_CONJUNCTIONS, padded))

    def _in_parts(self, text: str, parts: list[str]) -> Mentions:
        """Return what the parts of a text name, or nothing if none of them is a country."""
        if parts == [text] or len(parts) > _MAX_JOINED_NAMES:
            return ()
        found = tuple(self._in_pieces(parts, " and "))
        return found if any(mention.country for mention in found) else ()

    def _in_spaced_names(self, words: list[str]) -> Mentions:
        """Read "France Italy", but only if every word is part of a country's name.

        Only known names show where one ends: "New Mexico" is not an unknown name and Mexico.
        """
        if len(words) > _MAX_JOINED_NAMES:
            return ()
        found: list[Mention] = []
        while words:
            mentions, length = self._name_at_start(words)
            if not mentions:
                return ()
            found += mentions
            words = words[length:]
        # "Georgia USA" and "Hong Kong China" are more likely one place each.
        if any(_lies_in(first, second) or _lies_in(second, first) for first, second in pairwise(found)):
            return ()
        return tuple(found)

    def _name_at_start(self, words: list[str]) -> tuple[Mentions, int]:
        """Return the longest name that the words begin with, and its number of words."""
        for length in range(min(len(words), MAX_WORDS_IN_A_NAME), 0, -1):
            name = " ".join(words[:length])
            if len(name) > LONGEST_CODE or _SHORT_NAMES.fullmatch(name):
                found = self._look_up(name)
                if found:
                    return found, length
        return (), 0


def _may_be_a_town(mention: Mention) -> bool:
    return not mention.country and len(mention.name) > LONGEST_CODE and not mention.town_and_state


def _lies_in(part: Mention, whole: Mention) -> bool:
    if part.country == whole.country:
        return False
    return is_territory_of(part.country, whole.country) or is_region_of(part.name, whole.country)


def _split(separators: re.Pattern[str], text: str) -> list[str]:
    """Return the parts that are not empty, without outer spaces."""
    return [part for part in map(str.strip, separators.split(text)) if part]
