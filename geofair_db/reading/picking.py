"""Find each role in a part: in a column, inside nested cells, in numbered columns or in a folder's name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from geofair_db.reading import nesting
from geofair_db.reading.cells import as_text
from geofair_db.reading.request import Part, Request
from geofair_db.reading.roles import Role, find_named, find_unnamed, plain_name

# Before a number, these head a column of items too.
ITEM_STEMS = ("rec", "reco", "recommendation", "recommended", "top", "rank", "pos", "position")


@dataclass(frozen=True)
class Pick:
    """Where a role's values are: the places of its columns, from 0, and the way into their cells."""

    header: str
    places: Sequence[int] = ()
    way: nesting.Way = ()
    constant: str | None = None

    def cells(self, block: pl.DataFrame, role: str) -> pl.Series:
        """Return the role's raw cells. Numbered columns become one list."""
        if not self.places:
            return pl.repeat(self.constant, block.height, dtype=pl.String, eager=True)
        first, *others = (block[f"c{place}"] for place in self.places)
        if not others:
            return nesting.inside(first.alias(role), self.way) if self.way else first
        if role == "item_id" and first.dtype == pl.String and not first.str.ends_with(".0").any():
            # Where some lists are short, pandas writes the later columns as floats: 11, then 12.0.
            others = [_without_points(cells) for cells in others]
        mixed = any(cells.dtype != first.dtype for cells in others)
        return pl.select(pl.concat_list([as_text(c) if mixed else c for c in (first, *others)])).to_series()


def pick_columns(part: Part, request: Request) -> dict[str, Pick]:
    """Return where each role is. A file's own column wins over one in the name of its folder."""
    roles, picks, folders = [], {}, list(part.constants)
    for role in request.roles:
        if role.position is None and (named := role.matches(folders)) and not role.matches(part.names):
            picks[role.name] = Pick(folders[named[0]], constant=part.constants[folders[named[0]]])
        else:
            roles.append(role)
    if part.unheaded:
        places = find_unnamed(roles, part.unheaded, request.layout, part.label)
        return {role: Pick(f"column {place + 1}", [place]) for role, place in places.items()} | picks
    columns, names = [Pick(name, [place]) for place, name in enumerate(part.names)], list(part.names)
    runs: dict[str, list[int]] = {}
    if any(role.listed for role in roles):
        roles = _open_nested(roles, columns, names, part)
        runs = _numbered(roles, part.names)
        roles = [replace(role, given=runs[role.name][0] + 1) if role.name in runs else role for role in roles]
    found = find_named(roles, names, part.label)
    for name, place in found.items():
        run = [place, *(other for other in runs.get(name, []) if other not in found.values())]
        picks[name] = Pick(f"{names[place]} ... {names[run[-1]]}", run) if run[1:] else columns[place]
    return {role.name: picks[role.name] for role in request.roles if role.name in picks}


def _open_nested(roles: list[Role], columns: list[Pick], names: list[str], part: Part) -> list[Role]:
    """Add the fields of nested columns to `columns` and `names`, unless the ids are in plain ones."""
    fields = {
        place: dict.fromkeys(way for cell in cells for way in nesting.ways(cell))
        for place, cells in enumerate(part.samples)
    }
    holders = {role.name: _holders(role, names) for role in roles if role.kind == "id"}
    nested = {role: places[0] for role, places in holders.items() if places and fields.get(places[0])}
    if all(holders.values()) and not nested:
        return roles
    for place, way in ((at, way) for at in fields for way in fields[at]):
        # Once the items' own column is known, other lists of objects, such as a history, stay shut.
        if None not in way or place in (holders["item_id"] or [place]):
            steps = [part.names[place], *filter(None, way)]
            owner = next((role for role in nested if nested[role] == place), "id")
            columns.append(Pick(dotted := ".".join(steps), [place], way))
            asked = any(role.given == dotted for role in roles)
            names.append(dotted if asked else owner if steps[-1].lower() == "id" else steps[-1])
            names[place] = f"{steps[0]} (nested)"
    # An option that names the nested column itself leaves the choice of the field to us.
    return [replace(r, given=None) if r.name in nested and r.given not in names else r for r in roles]


def _holders(role: Role, names: Sequence[str]) -> list[int]:
    """Return the columns that the role names, or that hold the field that it names."""
    if role.position is not None and role.given not in names:
        return [role.position - 1]
    return role.matches(names) or [
        n for n, name in enumerate(names) if str(role.given).startswith(f"{name}.")
    ]


def _without_points(cells: pl.Series) -> pl.Series:
    floats = cells.dtype == pl.String and cells.str.ends_with(".0").all()
    return cells.str.strip_suffix(".0") if floats else cells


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
