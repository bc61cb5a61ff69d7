"""Read the user's aliases: names, with the countries that they stand for."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from geofair_db.errors import InputError
from geofair_db.ingest import Role, Source, open_source
from geofair_db.ingest.countries.cells import Recogniser, alias_key
from geofair_db.ingest.countries.column import CODE_HEADERS
from geofair_db.store.store import Store
from geofair_db.text import quoted

Aliases: TypeAlias = Source | Mapping[str, str | None]


def recogniser_with(store: Store, aliases: Aliases | None) -> Recogniser:
    """Return a recogniser that also knows the aliases in a mapping, or in a table of name and country."""
    if aliases is None or isinstance(aliases, Mapping):
        return Recogniser(_meanings((aliases or {}).items()))
    # No option names these columns, so a message that misses one asks for a header instead.
    way_out = 'the first line "name,country"'
    roles = [
        Role("alias", ("alias",), fallback=("name", "from"), option=way_out),
        Role("country", ("country",), complete=False, fallback=("to", "code", *CODE_HEADERS), option=way_out),
    ]
    with open_source(store, aliases, roles, header=True) as table:
        return Recogniser(_meanings(table.frame().select("alias", "country").iter_rows()))


def _meanings(aliases: Iterable[tuple[str, str | None]]) -> dict[str, list[str]]:
    """Return the codes that each alias stands for, by its key."""
    without_aliases = Recogniser()
    meanings: dict[str, list[str]] = {}
    for name, cell in aliases:
        countries = []
        for mention in without_aliases.mentions(str(cell or "")):
            if mention.country is None:
                raise InputError(
                    f"The alias {quoted(name)} stands for {quoted(mention.name)}, which is not a country "
                    "that is recognised. Give its alpha-2 code, or leave the cell empty to mean no country."
                )
            countries.append(mention.country)
        if meanings.setdefault(alias_key(str(name).strip()), countries) != countries:
            raise InputError(f"The alias {quoted(name)} has two meanings. Keep one.")
    return meanings
