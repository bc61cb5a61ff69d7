"""Find the country column of a source, and read the user's aliases."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from geofair_db.errors import InputError
from geofair_db.ingest import Column, Role, Source, open_source
from geofair_db.ingest.countries.cells import Recogniser
from geofair_db.ingest.countries.gazetteer import spelling
from geofair_db.store.store import Store
from geofair_db.text import quoted

Aliases: TypeAlias = Source | Mapping[str, str | None]

_NAMES = (
    *("country", "countries", "country_name", "country_names", "author_country", "artist_country"),
    *("production_country", "production_countries", "origin_country", "origin_countries"),
    *("country_of_origin", "countries_of_origin"),
)
_CODES = (
    *("country_code", "country_codes", "country_iso", "iso_3166_1", "iso_3166", "iso_code", "iso", "iso2"),
    *("iso3", "alpha_2", "alpha_3", "origin", "nation", "nationality", "pays", "país", "land", "paese"),
)


def country_role(given: Column | None, *, required: bool = True) -> Role:
    """Return the role of a column of country cells."""
    return Role("country", _NAMES, given, required=required, complete=False, fallback=_CODES, several=True)


def recogniser(store: Store, aliases: Aliases | None) -> Recogniser:
    """Return a recogniser that also knows the aliases in a mapping, or in a table of name and country."""
    if aliases is None or isinstance(aliases, Mapping):
        return Recogniser(_meanings((aliases or {}).items()))
    way_out = 'the first line "name,country"'
    roles = [
        Role("alias", ("alias",), fallback=("name", "from"), option=way_out),
        Role("country", ("country",), complete=False, fallback=("to", "code", *_CODES), option=way_out),
    ]
    with open_source(store, aliases, roles, header=True) as table:
        return Recogniser(_meanings(table.frame().select("alias", "country").iter_rows()))


def _meanings(aliases: Iterable[tuple[str, str | None]]) -> dict[str, list[str]]:
    plain = Recogniser()
    meanings: dict[str, list[str]] = {}
    for name, cell in aliases:
        found = plain.mentions(str(cell or ""))
        if unknown := [mention.name for mention in found if not mention.country]:
            raise InputError(
                f"The alias {quoted(name)} stands for {quoted(unknown[0])}, which is not a country that is "
                "recognised. Give its alpha-2 code, or nothing for no country."
            )
        countries = [mention.country for mention in found if mention.country]
        if meanings.setdefault(spelling(str(name)) or str(name).strip(), countries) != countries:
            raise InputError(f"The alias {quoted(name)} has two meanings. Keep one.")
    return meanings
