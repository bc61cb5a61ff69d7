"""Say whether a name is that of a part of a country: a region, or a territory with a code of its own."""

from collections import defaultdict
from functools import cache, lru_cache

from geofair_db.ingest.countries.gazetteer import data_rows, spelling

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
# Addresses in these countries give the region by its code, as in "Nashville, TN".
WRITE_REGION_CODES = ("US", "CA", "AU")


def is_territory_of(territory: str | None, country: str | None) -> bool:
    """Say whether sources write the first of these codes as a part of the second."""
    return territory in WRITTEN_BEFORE.get(country or "", "").split()


@lru_cache(maxsize=2**16)  # A long column repeats the same few pairs.
def is_region_of(name: str, country: str | None) -> bool:
    """Say whether a country has a state, province or county of this name.

    >>> is_region_of("Norfolk", "GB"), is_region_of("TN", "US"), is_region_of("Norfolk", "FR")
    (True, True, False)
    """
    return country is not None and spelling(name) in _spellings(country)


def is_region(name: str) -> bool:
    """Say whether any country has a region of this name."""
    key = spelling(name)
    return any(key in _spellings(country) for country in _regions())


@cache
def _regions() -> dict[str, list[str]]:
    """Return the names, and the codes if those are in use, of each country's regions."""
    names = defaultdict(list)
    for row in data_rows("cldr_regions.csv"):
        names[row["country"]].append(row["name"])
        if row["country"] in WRITE_REGION_CODES:
            names[row["country"]].append(row["code"])
    return dict(names)


@cache
def _spellings(country: str) -> frozenset[str]:
    return frozenset(spelling(name) for name in _regions().get(country, []))
