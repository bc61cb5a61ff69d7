"""Give each role one column, by its header or by the usual order, and refuse where that is not certain.

A *place* counts columns from 0. A *position*, which the user gives, counts them from 1.
"""

import re
from collections.abc import Sequence
from itertools import permutations

from geofair_db.errors import InputError
from geofair_db.ingest.columns.location import columns_of
from geofair_db.ingest.columns.roles import Layout, Role, TextRows, noun_of, plain_name
from geofair_db.ingest.recipes import RECIPES, advice_for_wide_rows, query_option, sql_name
from geofair_db.text import counted, listed, quoted

LISTED_HEADERS = 30


def assign_by_header(roles: Sequence[Role], headers: Sequence[str], label: str) -> dict[str, int]:
    """Return the place of each role that the headers hold."""
    assigned: dict[str, int] = {}
    # The user's choices come first, so that no usual name takes their columns.
    for role in sorted(roles, key=lambda role: role.given is None):
        if not role.is_sought(assigned):
            continue
        places = _possible_places(role, headers, set(assigned.values()), label)
        if len(places) > 1:
            first, second = places[:2]
            raise InputError(
                f"Columns {first + 1} ({quoted(headers[first])}) and {second + 1} "
                f"({quoted(headers[second])}) of {label} could both be the {noun_of(role.name)}. "
                f"Choose one with {role.flag}."
            )
        if places:
            assigned[role.name] = places[0]
            _refuse_further_columns(role, headers[places[0]], headers, label)
        elif role.needed:
            raise _missing_column(role, headers, label)
    _refuse_possible_rules(assigned, roles, headers, label)
    return _checked(assigned, roles, label)


def assign_by_order(
    roles: Sequence[Role], rows: TextRows, layout: Layout | None, label: str
) -> dict[str, int]:
    """Return the place of each role in a file with no header."""
    width = max(map(len, rows))
    first_row = quoted(", ".join(rows[0]))
    assigned = {}
    for role in roles:
        if role.position is not None:
            assigned[role.name] = _given_place(role, role.position, width, label)
        elif role.given is not None:
            raise InputError(
                f"There is no column {quoted(role.given)} in {label}, which starts with {first_row}. "
                f"Give a position from 1 with {role.flag}."
            )
    usual_order = _usual_order(roles, rows, layout)
    if _ids_are_in_usual_places(assigned, roles, usual_order):
        for place, name in enumerate(usual_order):
            if name and place not in assigned.values():
                assigned.setdefault(name, place)
    for role in roles:
        if role.required and role.name not in assigned:
            flags = ", ".join(role.flag for role in roles)
            message = (
                f"Cannot tell which of the {counted(width, 'column')} of {label} is the "
                f"{noun_of(role.name)}: it has no header, and starts with {first_row}. "
                f"Give positions from 1 with {flags}."
            )
            one_row_per_user = len({row[0] for row in rows}) == len(rows)
            if one_row_per_user and width > 2 and any(role.listed for role in roles):
                message += f" {advice_for_wide_rows('column1')}"
            raise InputError(message)
    return _checked(assigned, roles, label)


def _possible_places(role: Role, headers: Sequence[str], taken: set[int], label: str) -> list[int]:
    if role.given is None:
        return [place for place in role.matches(headers) if place not in taken]
    if role.position is not None and role.given not in headers:
        return [_given_place(role, role.position, len(headers), label)]
    return role.matches(headers)


def _given_place(role: Role, position: int, width: int, label: str) -> int:
    if not 1 <= position <= width:
        raise InputError(
            f"{role.flag} is {role.given}, but {label} has {counted(width, 'column')}. Count from 1."
        )
    return position - 1


def _usual_order(roles: Sequence[Role], rows: TextRows, layout: Layout | None) -> Sequence[str | None]:
    if layout:
        return layout(rows)
    width = max(map(len, rows))
    return [role.name for role in roles[:width]] if width <= len(roles) else []


def _ids_are_in_usual_places(
    assigned: dict[str, int], roles: Sequence[Role], usual_order: Sequence[str | None]
) -> bool:
    """Where the user put an id in a column that seldom holds one, the other columns may be anywhere too."""
    ids = {role.name for role in roles if role.kind == "id"}
    usual_places = {place for place, name in enumerate(usual_order) if name in ids}
    return all(place in usual_places for name, place in assigned.items() if name in ids)


def _missing_column(role: Role, headers: Sequence[str], label: str) -> InputError:
    columns = listed(headers, LISTED_HEADERS)
    mostly_numbers = sum(header.isdecimal() for header in headers) > len(headers) / 2
    if role.listed and role.required and mostly_numbers:
        return InputError(f"The columns of {label} are {columns}. {_advice_for_matrix(headers)}")
    wanted = f"{noun_of(role.name)} column" if role.given is None else f"column {quoted(role.given)}"
    message = (
        f"There is no {wanted} in {label}, whose columns are {columns}. "
        f"Give its name or its position from 1 with {role.flag}. If it lies inside another column, or has "
        f"to be worked out, make it with --query: see {RECIPES}."
    )
    if any(header.isdecimal() for header in headers):
        message += " If the first row is data, pass --no-header."
    return InputError(message)


def _advice_for_matrix(headers: Sequence[str]) -> str:
    named = [column for column in columns_of(headers) if not column.header.isdecimal()]
    user = sql_name(named[0].name if named else headers[0])
    query = (
        f"select {user} as user_id, item_id, score "
        f"from (unpivot source on columns(* exclude ({user})) into name item_id value score)"
    )
    return (
        f"If each is an item and holds scores, give each score a row with {query_option(query)}. "
        "If they hold each user's items in order, head them rec_1, rec_2 and so on."
    )


def _refuse_further_columns(role: Role, first: str, headers: Sequence[str], label: str) -> None:
    """Refuse a column such as "country_2" or "other_country" beside that of a role with several values."""
    if not role.several or role.given is not None:
        return
    stem = f"({plain_name(first)}|{role.name})"
    further = re.compile(rf"{stem}\d\d?|(second|secondary|other){stem}")
    known = {plain_name(name) for name in role.fallback}  # "iso3" is a spelling of "iso", not a third value.
    for header in headers:
        if plain_name(header) not in known and further.fullmatch(plain_name(header)):
            raise InputError(
                f"Columns {quoted(first)} and {quoted(header)} of {label} could both hold a {role.name}. "
                f"Put them in one cell or in a row each, or choose one column with {role.flag}."
            )


def _refuse_possible_rules(
    assigned: dict[str, int], roles: Sequence[Role], headers: Sequence[str], label: str
) -> None:
    """Refuse an unknown column that may hold a role which was not found. See `Role.harmless`."""
    missing = [role for role in roles if role.harmless is not None and role.name not in assigned]
    if not missing:
        return
    harmless = {"", *(name for role in missing for name in role.harmless or ())}
    flags = " or ".join(role.flag for role in missing)
    for place, header in enumerate(headers):
        if place not in assigned.values() and plain_name(header) not in harmless:
            raise InputError(
                f"Column {quoted(header)} of {label} would be ignored, and a rule might be lost. Say "
                f'what it holds with {flags}, or head it "note".'
            )


def _checked(assigned: dict[str, int], roles: Sequence[Role], label: str) -> dict[str, int]:
    """Return the places in the order of the roles, unless there are none or an id shares its column."""
    found = [role for role in roles if role.name in assigned]
    if not found:
        flags = " or ".join(role.flag for role in roles)
        raise InputError(f"No column of {label} is one that this command reads. Name one with {flags}.")
    for role, other in permutations(found, 2):
        if role.kind == "id" and other.kind != "text" and assigned[role.name] == assigned[other.name]:
            raise InputError(f"{role.flag} and {other.flag} name the same column. Give each its own.")
    return {role.name: assigned[role.name] for role in found}
