"""Find each role in a part: in a column, inside nested cells, in numbered columns or in a folder's name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from geofair_db.ingest.columns.assigning import assign_by_header, assign_by_order
from geofair_db.ingest.columns.nested import FieldPath, field_paths
from geofair_db.ingest.columns.numbered import numbered_columns
from geofair_db.ingest.columns.roles import Role, TextRows
from geofair_db.ingest.request import ReadRequest

# For each column, its Polars type or its first cells.
Samples: TypeAlias = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Location:
    """Where a role's values are."""

    # What messages call it.
    header: str
    # Its column from 0, or several for numbered columns, or none for a value in a folder's name.
    places: Sequence[int] = ()
    # The way into the cells, for a nested field.
    path: FieldPath = ()
    # The value in a folder's name.
    constant: str | None = None


Locations: TypeAlias = dict[str, Location]


def locate_by_header(request: ReadRequest, headers: Sequence[str], samples: Samples = ()) -> Locations:
    """Return where each role is, in a source that names its columns."""
    located = _in_folder_names(request, headers)
    roles = [role for role in request.roles if role.name not in located]
    # Each place that could hold a role, and the name by which a role would match it.
    choices = [Location(header, [place]) for place, header in enumerate(headers)]
    names = list(headers)
    numbered: dict[str, list[int]] = {}
    if request.takes_lists:
        roles = _add_nested_fields(roles, choices, names, samples)
        numbered = numbered_columns(roles, headers)
        roles = [
            replace(role, given=numbered[role.name][0] + 1) if role.name in numbered else role
            for role in roles
        ]
    assigned = assign_by_header(roles, names, request.label)
    for role, first in assigned.items():
        further = [place for place in numbered.get(role, []) if place not in assigned.values()]
        if further:
            located[role] = Location(f"{names[first]} ... {names[further[-1]]}", [first, *further])
        else:
            located[role] = choices[first]
    return {role.name: located[role.name] for role in request.roles if role.name in located}


def locate_without_header(request: ReadRequest, rows: TextRows) -> Locations:
    """Return where each role is, given the first rows of a file with no header."""
    in_folders = _in_folder_names(request, [])
    roles = [role for role in request.roles if role.name not in in_folders]
    assigned = assign_by_order(roles, rows, request.layout, request.label)
    return {role: Location(f"column {place + 1}", [place]) for role, place in assigned.items()} | in_folders


def places_of(locations: Locations) -> list[int]:
    """Return the columns to read."""
    return sorted({place for location in locations.values() for place in location.places})


def _in_folder_names(request: ReadRequest, headers: Sequence[str]) -> Locations:
    """Return the roles that only the names of the file's folders hold."""
    names = list(request.folder_columns)
    located = {}
    for role in request.roles:
        places = role.matches(names)
        if places and role.position is None and not role.matches(headers):
            name = names[places[0]]
            located[role.name] = Location(name, constant=request.folder_columns[name])
    return located


def _add_nested_fields(
    roles: list[Role], choices: list[Location], names: list[str], samples: Samples
) -> list[Role]:
    """Append the fields of nested columns to `choices` and `names`, and return the roles to look for.

    Nothing is added if the ids are in plain columns.
    """
    paths = {place: field_paths(cells) for place, cells in enumerate(samples)}
    id_places = {role.name: role.holders(names) for role in roles if role.kind == "id"}
    nested_ids = {role: places[0] for role, places in id_places.items() if places and paths.get(places[0])}
    if all(id_places.values()) and not nested_ids:
        return roles
    for place, column_paths in paths.items():
        header = choices[place].header
        # Once the items' own column is known, other lists of objects, such as a history, stay shut.
        may_hold_items = not id_places["item_id"] or place in id_places["item_id"]
        # A field called "id" is the id of whatever its column is named for.
        owner = next((role for role, own_place in nested_ids.items() if own_place == place), "id")
        for path in column_paths:
            if None in path and not may_hold_items:
                continue
            fields = [step for step in path if step]
            dotted = ".".join([header, *fields])
            choices.append(Location(dotted, [place], path))
            if any(role.given == dotted for role in roles):
                names.append(dotted)
            else:
                names.append(owner if fields[-1].lower() == "id" else fields[-1])
            names[place] = f"{header} (nested)"
    # An option that names the nested column itself leaves the choice of the field to us.
    return [
        replace(role, given=None) if role.name in nested_ids and role.given not in names else role
        for role in roles
    ]
