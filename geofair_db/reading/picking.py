"""Find the roles where a user's whole list is in one row: inside nested cells, or in numbered columns."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from geofair_db.reading.request import Part, Pick, Request, Way, in_blocks
from geofair_db.reading.roles import Role, find_named, plain_name

# Before a number, these head a column of items too.
ITEM_STEMS = ("rec", "reco", "recommendation", "recommended", "top", "rank", "pos", "position")


def frame_part(frame: pl.LazyFrame, request: Request) -> Part:
    """Return the wanted columns of a Polars frame."""
    schema = frame.collect_schema()
    picks = pick_columns(request, schema.names(), {n: [kind] for n, kind in enumerate(schema.dtypes())})
    wanted = frame.select(pl.nth(pick.place).alias(key) for key, pick in picks.items())
    return Part(request.label, picks, in_blocks(wanted))


def pick_columns(
    request: Request, names: Sequence[str], samples: Mapping[int, Sequence[Any]]
) -> dict[str, Pick]:
    """Return where each role is. `samples` has, by place, a column's Polars type or some of its cells."""
    roles, picks, headers = list(request.roles), [Pick(*each) for each in enumerate(names)], list(names)
    families: dict[str, list[int]] = {}
    if any(role.listed for role in roles):
        roles, picks, headers = _opened(roles, picks, samples)
        families = _numbered(roles, headers)
        roles = [replace(r, given=families[r.name][0] + 1) if r.name in families else r for r in roles]
    found = find_named(roles, headers, request.label)
    picked: dict[str, Pick] = {}
    for role, place in found.items():
        others = [other for other in families.get(role, []) if other not in found.values()]
        keys = [f"{role}#{number}" for number in range(len(others) + 1)] if others else [role]
        picked |= {key: picks[at] for key, at in zip(keys, [place, *others], strict=True)}
    return picked


def _opened(
    roles: list[Role], columns: list[Pick], samples: Mapping[int, Sequence[Any]]
) -> tuple[list[Role], list[Pick], list[str]]:
    """Add the fields of nested columns after the columns, unless the ids are in plain ones."""
    names = [column.header for column in columns]
    inside = {
        place: list(dict.fromkeys(way for cell in cells for way in _ways(cell) if any(way)))
        for place, cells in samples.items()
    }
    holders = {role.name: _holders(role, names) for role in roles if role.kind == "id"}
    if all(places and not inside.get(places[0]) for places in holders.values()):
        return roles, columns, names
    picks, headers, lists = list(columns), list(names), holders["item_id"]
    for place, ways in inside.items():
        owner = next((role for role, places in holders.items() if place in places), "id")
        for way in ways:
            # Once the items' own column is known, other lists of objects, such as a history, stay shut.
            if lists and place not in lists and None in way:
                continue
            dotted = ".".join([names[place], *filter(None, way)])
            leaf = [*filter(None, way)][-1]
            picks.append(Pick(place, dotted, way))
            asked = any(role.given == dotted for role in roles)
            headers.append(dotted if asked else owner if leaf.lower() == "id" else leaf)
            headers[place] = f"{names[place]} (nested)"
    # An option that names the nested column itself leaves the choice of the field to us.
    nested = {role for role, places in holders.items() if places and inside.get(places[0])}
    return (
        [replace(r, given=None) if r.name in nested and r.given not in headers else r for r in roles],
        picks,
        headers,
    )


def _holders(role: Role, names: list[str]) -> list[int]:
    """Return the columns that the role names, or that hold the field that it names."""
    if role.position is not None and role.given not in names:
        return [role.position - 1]
    return role.matches(names) or [
        n for n, name in enumerate(names) if str(role.given).startswith(f"{name}.")
    ]


def _ways(value: Any) -> Iterator[Way]:
    """Yield the way to each plain value in a Polars type, or in a cell of JSON."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return
    yield from _walk(value, ())


def _walk(value: Any, way: Way) -> Iterator[Way]:
    if len(way) > 8:
        return
    if isinstance(value, pl.Struct | dict):
        for name, field in (value.to_schema() if isinstance(value, pl.Struct) else value).items():
            yield from _walk(field, (*way, name))
    elif isinstance(value, pl.List | pl.Array | list):
        for entry in value[:1] if isinstance(value, list) else [value.inner]:
            yield from _walk(entry, (*way, None))
    elif value is not None:
        yield way


def _numbered(roles: list[Role], headers: list[str]) -> dict[str, list[int]]:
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
