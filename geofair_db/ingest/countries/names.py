"""Say which country one code or name stands for. There is no fuzzy matching."""

import re

from geofair_db.ingest.countries.gazetteer import codes, english_names, other_names, spelling

_NOTHING = re.compile(
    r"\W*|\W*(n[/.] ?a|nan|null|none|nil|unknown|undefined|unspecified|missing|empty|blank|xx|zz|zzz"
    r"|not (available|applicable|given|known|specified|set)|no (data|country))\W*|<na>|\\n",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"([0-9]{1,3})(?:\.0+)?")
_REMARK = re.compile(r"([^()]+)\(([^()]*)\)")
_YEARS = re.compile(r"[0-9]{4}(?: [0-9]{4})?")
_LONGEST_NAME = 200


def is_nothing(text: str) -> bool:
    """Say whether this is one of the ways in which people and programs write an empty cell.

    >>> [is_nothing(text) for text in ("", "N/A", "n.a.", "-", "NA", "NO")]
    [True, True, True, True, False, False]
    """
    # Symbols such as flags are not words, and yet they do say something.
    return (len(text) < 20 and text.isascii() and bool(_NOTHING.fullmatch(text))) or text in "\u2013\u2014"


def country_of(text: str) -> str | None:
    """Return the code of the country that the whole text names.

    >>> [country_of(text) for text in ("deu", "4", "West Germany", "Korea (South)", "Korea", "Nigér")]
    ['DE', 'AF', 'DE', 'KR', None, 'NE']
    """
    if len(text) > _LONGEST_NAME:
        return None
    if number := _NUMBER.fullmatch(text):
        text = number[1].zfill(3)
    if text.isascii() and (country := codes().get(text.upper())):
        return country
    if country := _named(spelling(text)):
        return country
    remark = _REMARK.fullmatch(text)
    return _with_remark(remark[1].strip(), remark[2].strip()) if remark else None


def country_of_halves(head: str, tail: str) -> str | None:
    """Return the country of a name that was cut in two, as in "Korea, Republic of".

    Two countries are never one name: "Serbia, Montenegro" is a list.
    """
    if len(head) + len(tail) > _LONGEST_NAME or (country_of(head) and country_of(tail)):
        return None
    return _named(spelling(f"{tail} {head}")) or _named(spelling(f"{head} {tail}"))


def _named(key: str) -> str | None:
    english = english_names()
    return english.get(key) or english.get(key.removeprefix("republic ")) or other_names().get(key)


def _with_remark(name: str, remark: str) -> str | None:
    country = country_of(name)
    if not spelling(remark) or _YEARS.fullmatch(spelling(remark)):
        return country
    return country if country and country == country_of(remark) else country_of_halves(name, remark)
