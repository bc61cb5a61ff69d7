"""Say which country one code or name stands for. There is no fuzzy matching."""

import re

from geofair_db.ingest.countries.gazetteer import codes, english_names, other_names, spelling
from geofair_db.ingest.countries.regions import is_territory_of

_NOTHING = re.compile(
    r"\W*|\W*(n[/.] ?a|nan|null|none|nil|unknown|undefined|unspecified|missing|empty|blank|xx|zz|zzz"
    r"|not (available|applicable|given|known|specified|set)|no (data|country))\W*|<na>|\\n",
    re.IGNORECASE,
)
_LONGEST_NOTHING = 19
_NUMERIC_CODE = re.compile(r"([0-9]{1,3})(?:\.0+)?")
_NAME_WITH_REMARK = re.compile(r"([^()]+)\(([^()]*)\)")
_YEARS = re.compile(r"[0-9]{4}(?: [0-9]{4})?")
_LONGEST_NAME = 200
MAX_WORDS_IN_A_NAME = 8


def is_nothing(text: str) -> bool:
    """Say whether this is one of the ways in which people and programs write an empty cell.

    >>> [is_nothing(text) for text in ("", "N/A", "n.a.", "-", "NA", "NO")]
    [True, True, True, True, False, False]
    """
    if text in ("\N{EN DASH}", "\N{EM DASH}"):
        return True
    # Only ASCII, since symbols such as flags are not words, and yet they do say something.
    return len(text) <= _LONGEST_NOTHING and text.isascii() and bool(_NOTHING.fullmatch(text))


def country_of(text: str) -> str | None:
    """Return the code of the country that the whole text names.

    >>> [country_of(text) for text in ("deu", "4", "West Germany", "Korea (South)", "Korea", "Nigér")]
    ['DE', 'AF', 'DE', 'KR', None, 'NE']
    """
    if len(text) > _LONGEST_NAME:
        return None
    country = _by_code(text) or _by_name(text)
    if not country and "." in text:  # People leave out the space in "St. Lucia" and "EE. UU.".
        country = _by_name(text.replace(".", ". "))
    if country:
        return country
    parts = _NAME_WITH_REMARK.fullmatch(text)
    return _with_remark(parts[1].strip(), parts[2].strip()) if parts else None


def country_of_halves(head: str, tail: str) -> str | None:
    """Return the country of a name that was cut in two, as in "Korea, Republic of".

    Two countries are never one name: "Serbia, Montenegro" is a list.
    """
    if len(head) + len(tail) > _LONGEST_NAME or (country_of(head) and country_of(tail)):
        return None
    return _by_name(f"{tail} {head}") or _by_name(f"{head} {tail}")


def country_of_inverted(text: str) -> str | None:
    """Return the country of a name that an index has turned round, and that has lost its comma.

    >>> country_of_inverted("Korea South"), country_of_inverted("Virgin Islands British")
    ('KR', 'VG')
    """
    words = text.split()
    if len(words) > MAX_WORDS_IN_A_NAME:
        return None
    for cut in range(1, len(words)):
        head = " ".join(words[:cut])
        tail = " ".join(words[cut:])
        # Most texts fail the first test, which is the cheaper one.
        country = _by_name(f"{tail} {head}") and country_of_halves(head, tail)
        if country:
            return country
    return None


def _by_code(text: str) -> str | None:
    number = _NUMERIC_CODE.fullmatch(text)
    if number:
        return codes().get(number[1].zfill(3))
    return codes().get(text.upper()) if text.isascii() else None


def _by_name(text: str) -> str | None:
    """Look a name up in English, then without "Republic of", then in the other languages."""
    key = spelling(text)
    english = english_names()
    return english.get(key) or english.get(key.removeprefix("republic ")) or other_names().get(key)


def _with_remark(name: str, remark: str) -> str | None:
    """Read "name (remark)".

    The remark may be "the", years, the same country, the country of a territory or the rest of the name.
    """
    country = country_of(name)
    if not spelling(remark) or _YEARS.fullmatch(spelling(remark)):
        return country
    remarked = country_of(remark)
    if country and (country == remarked or is_territory_of(country, remarked)):
        return country
    return country_of_halves(name, remark)
