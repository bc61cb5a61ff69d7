"""Find each role in a part: in a column, inside nested cells, in numbered columns or in a folder's name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from geofair_db.ingest.columns.assigning import assign_by_header, assign_by_order
from geofair_db.ingest.columns.location import Location, columns_of
from geofair_db.ingest.columns.nested import field_paths
from geofair_db.ingest.columns.numbered import numbered_columns, numbered_sequences
from geofair_db.ingest.columns.roles import Role, TextRows
from geofair_db.ingest.request import ReadRequest

# For each column, its Polars type or its first cells.
Samples: TypeAlias = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Locations:
    """What each column of a part is for."""

    roles: dict[str, Location]
    unused: list[Location]
    # Those of the unused that are read all the same, for a check or for a query.
    inspected: list[Location]

    @property
    def places(self) -> list[int]:
        """The columns to read."""
        wanted = [*self.roles.values(), *self.inspected]
        return sorted({place for location in wanted for place in location.places})


def locate_by_header(request: ReadRequest, headers: Sequence[str], samples: Samples = ()) -> Locations:
    """Return where each role is, in a source that names its columns."""
    # Each place that could hold a role, and the name by which a role would match it.
    choices = columns_of(headers, samples)
    names = list(headers)
    if request.every_column:
        return _every_column(request, choices)
    located = _in_folder_names(request, headers)
    roles = [role for role in request.roles if role.name not in located]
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
        located[role] = _joined([choices[place] for place in (first, *further)])
    unused = _unused(choices, located)
    if numbered:
        unused = _with_numbered_joined(unused)
    return _locations(request, located, unused, headers)


def locate_without_header(request: ReadRequest, rows: TextRows) -> Locations:
    """Return where each role is, given the first rows of a file with no header."""
    columns = columns_of([""] * max(map(len, rows)))
    if request.every_column:
        return _every_column(request, columns)
    columns = columns[: filled_width(rows, len(columns))]
    rows = [row[: len(columns)] for row in rows]
    located = _in_folder_names(request, [])
    roles = [role for role in request.roles if role.name not in located]
    assigned = assign_by_order(roles, rows, request.layout, request.label)
    located |= {role: columns[place] for role, place in assigned.items()}
    return _locations(request, located, _unused(columns, located), [])


def filled_width(rows: TextRows, width: int) -> int:
    """Return the width without empty columns at the end, which a separator after each row would leave."""
    filled_places = [place for row in rows for place, cell in enumerate(row[:width]) if cell]
    return max(filled_places, default=0) + 1


def _locations(
    request: ReadRequest, located: dict[str, Location], unused: list[Location], headers: Sequence[str]
) -> Locations:
    unused = unused + [folder for folder in _folders(request, headers) if folder not in located.values()]
    return Locations(
        roles={role.name: located[role.name] for role in request.roles if role.name in located},
        unused=unused,
        inspected=[
            column for column in unused if any(check.wants(column, located) for check in request.checks)
        ],
    )


def _every_column(request: ReadRequest, columns: list[Location]) -> Locations:
    folders = _folders(request, [column.name for column in columns])
    return Locations(roles={}, unused=[], inspected=columns + folders)


def _unused(choices: list[Location], located: dict[str, Location]) -> list[Location]:
    """Return the columns that hold no role, and the other fields of the nested columns that hold one."""
    used = list(located.values())
    used_places = {place for location in used for place in location.places}
    columns = [choice for choice in choices if not choice.path and choice.places[0] not in used_places]
    fields = [choice for choice in choices if choice.path and choice.places[0] in used_places]
    return columns + [field for field in fields if field not in used]


def _joined(columns: list[Location]) -> Location:
    """Return numbered columns as one location."""
    if len(columns) == 1:
        return columns[0]
    header = f"{columns[0].header} ... {columns[-1].header}"
    return Location(header, columns[0].name, [column.places[0] for column in columns])


def _with_numbered_joined(unused: list[Location]) -> list[Location]:
    """Beside numbered columns of items, take others such as y_1 to y_10 as one list too."""
    sequences = numbered_sequences([column.header for column in unused]).values()
    numbered = {index for sequence in sequences for index in sequence}
    single = [column for index, column in enumerate(unused) if index not in numbered]
    return single + [_joined([unused[index] for index in sequence]) for sequence in sequences]


def _folders(request: ReadRequest, headers: Sequence[str]) -> list[Location]:
    """Return the columns that only the names of the file's folders hold."""
    in_file = {header.lower() for header in headers}
    columns = request.folder_columns.items()
    return [Location(name, name, constant=value) for name, value in columns if name.lower() not in in_file]


def _in_folder_names(request: ReadRequest, headers: Sequence[str]) -> dict[str, Location]:
    """Return the roles that only the names of the file's folders hold."""
    folders = _folders(request, headers)
    located = {}
    for role in request.roles:
        places = role.matches([folder.header for folder in folders])
        if places and role.position is None and not role.matches(headers):
            located[role.name] = folders[places[0]]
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
    lacks_an_id = any(role.needed and not id_places[role.name] for role in roles if role.kind == "id")
    if not lacks_an_id and not nested_ids:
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
            choices.append(Location(dotted, dotted, [place], path))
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
