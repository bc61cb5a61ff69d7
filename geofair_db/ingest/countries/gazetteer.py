"""The countries that we know, and the codes and names that stand for each."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

CONTINENTS = ("Africa", "Asia", "Europe", "North America", "Oceania", "South America")
LANGUAGES = (
    *("ar", "bn", "cs", "da", "de", "el", "es", "fa", "fi", "fr", "he", "hi", "hu", "id", "it", "ja"),
    *("ko", "nl", "no", "pl", "pt", "pt_PT", "ro", "ru", "sv", "th", "tr", "uk", "zh", "zh_Hant"),
)

LONGEST_CODE = 3

_ACCENTS = re.compile("[\u0300-\u036f]")
# Dots, apostrophes and characters that do not show.
_IGNORED = re.compile("[.'`\u2018\u2019\u02bc\u00ad\u200b-\u200f\ufeff]")
# Spaces, hyphens, dashes, double quotes and the middle dot of Japanese.
_WORD_BREAKS = re.compile(r"[\s\-_&\"\u2010-\u2015\u201c\u201d\u30fb]+")
_FILLERS = {"the", "of", "and"}


def spelling(name: str) -> str:
    """Return a name without what writers vary: case, accents, dots, hyphens, "the", "of" and "and".

    >>> spelling("Saint Kitts & Nevis"), spelling("Korea (the Republic of)"), spelling("U. S. A.")
    ('st kitts nevis', 'korea ( republic )', 'usa')
    """
    text = _IGNORED.sub("", unicodedata.normalize("NFKD", name).casefold())
    text = text.replace("\N{ARABIC COMMA}", ",")
    unaccented = _ACCENTS.sub("", text).replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
    # Without its accents a short name would read as a code: the French word "né" is not NE.
    if len(unaccented) > LONGEST_CODE:
        text = unaccented
    text = re.sub("[(),/]", r" \g<0> ", text)  # These marks count as words.
    words = _WORD_BREAKS.sub(" ", text).split()
    if all(len(word) == 1 for word in words):
        return "".join(words)
    return " ".join("st" if word == "saint" else word for word in words if word not in _FILLERS)


@cache
def countries() -> list[dict[str, str]]:
    """Return the code, English name and continent of each country, and of each former state that split."""
    return data_rows("cldr_countries.csv") + data_rows("former_states.csv")


@cache
def codes() -> dict[str, str]:
    """Return the country of each alpha-2, alpha-3 and three-digit code."""
    columns = ("country", "alpha_3", "numeric")
    return {row[column]: row["country"] for row in countries() for column in columns if row[column]}


@cache
def english_names() -> dict[str, str]:
    """Return the country of each spelling of an English name or built-in alias."""
    names = [(row["name"], row["country"]) for row in countries()]
    names += [(name, row["country"]) for row in data_rows("aliases.csv") for name in row["names"].split("|")]
    return _unambiguous(names)


@cache
def other_names() -> dict[str, str]:
    """Return the country of each spelling that CLDR gives to only one country in all our languages."""
    from babel import Locale

    names = [(row["name"], row["country"]) for row in data_rows("cldr_variants.csv")]
    for language in LANGUAGES:
        territories = Locale.parse(language).territories
        names += [(name, code) for code, name in territories.items() if codes().get(code) == code]
    # Two letters are a code to most readers, whatever they abbreviate in one language.
    return {key: code for key, code in _unambiguous(names).items() if len(key) > 2 or not key.isascii()}


def _unambiguous(names: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Given names with their countries, return the country of each spelling that has only one."""
    meanings = defaultdict(set)
    for name, country in names:
        meanings[spelling(name)].add(country)
    return {key: found.pop() for key, found in meanings.items() if len(found) == 1}


def data_rows(name: str) -> list[dict[str, str]]:
    """Return the rows of one of the CSV files beside this module."""
    with (files("geofair_db.ingest.countries") / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))
