"""Find each role in a part: in a column, inside nested cells, in numbered columns or in a folder's name."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import polars as pl

from geofair_db.ingest.columns.roles import Role, TextRows, find_named, find_unnamed, plain_name
from geofair_db.ingest.request import ReadRequest

# The way to a value inside a cell: the names of fields, with None for the entries of a list.
FieldPath: TypeAlias = tuple[str | None, ...]
# For each column, its Polars type or its first cells.
Samples: TypeAlias = Sequence[Sequence[Any]]
# Before a number, these head a column of items too.
ITEM_STEMS = ("rec", "reco", "recommendation", "recommended", "top", "rank", "pos", "position")


@dataclass(frozen=True)
class Location:
    """Where a role's values are: the places of its columns, from 0, and the way into their cells."""

    header: str
    places: Sequence[int] = ()
    way: FieldPath = ()
    constant: str | None = None


Locations: TypeAlias = dict[str, Location]


def locate_by_header(request: ReadRequest, headers: Sequence[str], samples: Samples = ()) -> Locations:
    """Return where each role is, in a source that names its columns."""
    (picks, roles), names = _in_folders(request, headers), list(headers)
    columns, runs = [Location(name, [place]) for place, name in enumerate(headers)], {}
    if request.takes_lists:
        roles = _open_nested(roles, columns, names, samples)
        runs = _numbered(roles, headers)
        roles = [replace(role, given=runs[role.name][0] + 1) if role.name in runs else role for role in roles]
    found = find_named(roles, names, request.label)
    for name, place in found.items():
        run = [place, *(other for other in runs.get(name, []) if other not in found.values())]
        picks[name] = Location(f"{names[place]} ... {names[run[-1]]}", run) if run[1:] else columns[place]
    return {role.name: picks[role.name] for role in request.roles if role.name in picks}


def locate_without_header(request: ReadRequest, rows: TextRows) -> Locations:
    """Return where each role is, given the first rows of a file with no header."""
    picks, roles = _in_folders(request, [])
    places = find_unnamed(roles, rows, request.layout, request.label)
    return {role: Location(f"column {place + 1}", [place]) for role, place in places.items()} | picks


def places_of(picks: Locations) -> list[int]:
    """Return the columns to read."""
    return sorted({place for pick in picks.values() for place in pick.places})


def _in_folders(request: ReadRequest, headers: Sequence[str]) -> tuple[Locations, list[Role]]:
    """Return the roles that only the names of the file's folders hold, and the others."""
    picks, folders = {}, list(request.constants)
    for role in request.roles if folders else []:
        if role.position is None and (named := role.matches(folders)) and not role.matches(headers):
            picks[role.name] = Location(folders[named[0]], constant=request.constants[folders[named[0]]])
    return picks, [role for role in request.roles if role.name not in picks]


def _open_nested(
    roles: list[Role], columns: list[Location], names: list[str], samples: Samples
) -> list[Role]:
    """Add the fields of nested columns to `columns` and `names`, unless the ids are in plain ones."""
    fields = {
        place: dict.fromkeys(way for cell in cells for way in _ways(cell))
        for place, cells in enumerate(samples)
    }
    holders = {role.name: _holders(role, names) for role in roles if role.kind == "id"}
    nested = {role: places[0] for role, places in holders.items() if places and fields.get(places[0])}
    if all(holders.values()) and not nested:
        return roles
    for place, way in ((at, way) for at in fields for way in fields[at]):
        # Once the items' own column is known, other lists of objects, such as a history, stay shut.
        if None not in way or place in (holders["item_id"] or [place]):
            steps = [columns[place].header, *filter(None, way)]
            owner = next((role for role in nested if nested[role] == place), "id")
            columns.append(Location(dotted := ".".join(steps), [place], way))
            asked = any(role.given == dotted for role in roles)
            names.append(dotted if asked else owner if steps[-1].lower() == "id" else steps[-1])
            names[place] = f"{steps[0]} (nested)"
    # An option that names the nested column itself leaves the choice of the field to us.
    return [replace(r, given=None) if r.name in nested and r.given not in names else r for r in roles]


def _ways(value: Any, way: FieldPath = ()) -> Iterator[FieldPath]:
    """Yield the way to each plain value of a field, in a Polars type or in a cell of JSON."""
    if not way and isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, pl.Struct | dict) and len(way) < 8:
        for name, field in (value.to_schema() if isinstance(value, pl.Struct) else value).items():
            yield from _ways(field, (*way, name))
    elif isinstance(value, pl.List | pl.Array | list) and len(way) < 8:
        for entry in value[:1] if isinstance(value, list) else [value.inner]:
            yield from _ways(entry, (*way, None))
    elif value is not None and any(way):
        yield way


def _holders(role: Role, names: Sequence[str]) -> list[int]:
    """Return the columns that the role names, or that hold the field that it names."""
    if role.position is not None and role.given not in names:
        return [role.position - 1]
    return role.matches(names) or [
        n for n, name in enumerate(names) if str(role.given).startswith(f"{name}.")
    ]


def _numbered(roles: list[Role], headers: Sequence[str]) -> dict[str, list[int]]:
    """Return the columns of each role that has a run of them, such as rec_1 to rec_10, if the items do."""
    stems: dict[str, dict[int, int]] = {}
    for place, header in enumerate(headers):
        if found := re.fullmatch(r"(\D+)([0-9]{1,6})(\D*)", plain_name(header)):
            stems.setdefault(found[1] + found[3], {})[int(found[2])] = place
    runs = {
        stem: [places[number] for number in sorted(places)]
        for stem, places in stems.items()
        if len(places) > 1 and min(places) <= 1 and max(places) - min(places) == len(places) - 1
    }
    families = {}
    for role in (role for role in roles if role.listed):
        is_item, named = role.name == "item_id", _holders(role, headers)
        usual = [plain_name(name) for name in (*role.usual, *role.fallback, *(ITEM_STEMS * is_item))]
        if role.given is not None:
            fits = [
                s for s in runs if named == runs[s][:1] or (not named and s == plain_name(str(role.given)))
            ]
        else:
            fits = [s for name in usual for s in runs if s == name or (not is_item and s.endswith(name))]
            fits = [] if named and is_item else fits
        if fits:
            families[role.name] = runs.pop(fits[0])
        elif is_item:
            break
    return families
