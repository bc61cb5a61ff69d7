"""Find the column that plays each role, by its usual names or by the user's word."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias

from geofair_db.errors import InputError
from geofair_db.text import counted, listed, quoted

# A column's name, or its position from 1.
Column: TypeAlias = str | int
TextRows: TypeAlias = list[list[str]]
# Given the first rows of a file with no header, return the role of each column (None for a column to ignore).
Layout: TypeAlias = Callable[[TextRows], Sequence[str | None]]

USER_NAMES = (
    *("user_id", "user", "uid", "user_key", "customer_id", "customer", "member_id", "visitor_id"),
    *("reviewer_id", "account_id", "profile_id", "query_id", "qid", "q_id", "query"),
)
ITEM_NAMES = (
    *("item_id", "item", "iid", "item_key", "movie_id", "id_movie", "movie", "film_id", "book_id", "isbn"),
    *("product_id", "article_id", "show_id", "title_id", "track_id", "song_id", "artist_id", "video_id"),
    *("content_id", "game_id", "business_id", "asin", "sku", "doc_id", "docno"),
)

MATRIX = (
    "If each is an item and holds scores, give each score a row, in DuckDB: copy (unpivot (from 'FILE') on "
    "columns(* exclude (USER_COLUMN)) into name item_id value score) to 'rows.parquet'. If they hold each "
    "user's items in order, head them rec_1, rec_2 and so on."
)


@dataclass(frozen=True)
class Role:
    """A column that a loader wants.

    `name` is what the loader will call it. `usual` are the headers that mean it, whatever their case and
    punctuation; `fallback` are those that count only when no usual one is there, such as "id". `given` is the
    user's choice, made with `option`. A `required` column must exist, and a `complete` one has no empty cell.

    An "id" comes as Int64 or String, a "number" as Float64, a "time" as Float64 seconds, and "text" as String
    without outer spaces. An empty cell is null, and a list or an object in a cell becomes its JSON text.
    A "score" is a number that may be -inf. An "exact time" may bring the column `times.REST` along.
    """

    name: str
    usual: Sequence[str]
    given: Column | None = None
    kind: Literal["id", "text", "number", "score", "time", "exact time"] = "text"
    required: bool = True
    complete: bool = True
    fallback: Sequence[str] = ()
    option: str = ""
    # If set and no column is found, any unread one might be it, and is refused unless it has such a name.
    harmless: Sequence[str] | None = None
    # In a source that has all of these headers, the first of them wins over the usual ones.
    preferred: Sequence[str] = ()
    # Whether a row may have several values, so that a column such as "country_2" must not be passed over.
    several: bool = False
    # Whether one row may hold a user's whole list of these.
    listed: bool = False

    @cached_property
    def position(self) -> int | None:
        """The user's choice, if it is a number."""
        return int(str(self.given)) if re.fullmatch(r"-?[0-9]{1,9}", str(self.given)) else None

    @property
    def flag(self) -> str:
        """The option that names this role's column."""
        return self.option or "--" + noun_of(self.name).replace(" ", "-")

    def matches(self, headers: Sequence[str]) -> list[int]:
        """Return the positions, from 0, of the headers that name this role."""
        if isinstance(self.given, str) and self.given in headers:
            return [place for place, header in enumerate(headers) if header == self.given]
        plain = list(map(plain_name, headers))
        by_name = isinstance(self.given, str) and not self.given.isdecimal()
        present = all(plain_name(name) in plain for name in self.preferred)
        ours = [self.preferred[:1] if present else (), self.usual, self.fallback]
        for names in [[str(self.given)]] if by_name else ours:
            keys = set(map(plain_name, names)) - {""}
            if found := [place for place, header in enumerate(plain) if header in keys]:
                return found
        return []


def noun_of(role: str) -> str:
    """Return the word for a role in messages."""
    return role.removesuffix("_id").removesuffix("_name").replace("_", " ")


def user_role(given: Column | None = None, *, required: bool = True) -> Role:
    """Return the role of the user id."""
    return Role("user_id", USER_NAMES, given, "id", required)


def item_role(given: Column | None = None, *, required: bool = True, fallback: Sequence[str] = ()) -> Role:
    """Return the role of the item id. A table with one row per item may pass `fallback=["id"]`."""
    return Role("item_id", ITEM_NAMES, given, "id", required, fallback=fallback)


@lru_cache(maxsize=4096)
def plain_name(header: str) -> str:
    """Return a header without case, punctuation or RecBole's type.

    >>> plain_name(" User-ID "), plain_name("user_id:token")
    ('userid', 'userid')
    """
    return re.sub(r":(token|float)(_seq)?\s*$|[\W_]", "", header[:300].casefold())


def find_named(roles: Sequence[Role], headers: Sequence[str], label: str) -> dict[str, int]:
    """Return the position, from 0, of each role that the headers hold."""
    found: dict[str, int] = {}
    for role in sorted(roles, key=lambda role: role.given is None):
        places = role.matches(headers)
        if role.given is None:
            places = [place for place in places if place not in found.values()]
        elif role.given not in headers and (place := _position(role, len(headers), label)) is not None:
            places = [place]
        if len(places) > 1:
            raise InputError(
                f"Columns {places[0] + 1} ({quoted(headers[places[0]])}) and {places[1] + 1} "
                f"({quoted(headers[places[1]])}) of {label} could both be the {noun_of(role.name)}. "
                f"Choose one with {role.flag}."
            )
        if places:
            found[role.name] = places[0]
            _check_not_continued(role, headers[places[0]], headers, label)
        elif role.required or role.given is not None:
            if role.listed and role.required and 2 * sum(map(str.isdecimal, headers)) > len(headers):
                raise InputError(f"The columns of {label} are {listed(headers, 30)}. {MATRIX}")
            wanted = f"{noun_of(role.name)} column" if role.given is None else f"column {quoted(role.given)}"
            raise InputError(
                f"There is no {wanted} in {label}, whose columns are {listed(headers, 30)}. "
                f"Give its name or its position from 1 with {role.flag}."
            )
    missing = [role for role in roles if role.harmless is not None and role.name not in found]
    harmless = {"", *(name for role in missing for name in role.harmless or ())}
    for place, header in enumerate(headers if missing else []):
        if place not in found.values() and plain_name(header) not in harmless:
            raise InputError(
                f"Column {quoted(header)} of {label} would be passed over, and a rule might be lost. Say "
                f'what it holds with {" or ".join(role.flag for role in missing)}, or head it "note".'
            )
    return _checked(found, roles, label)


def find_unnamed(roles: Sequence[Role], rows: TextRows, layout: Layout | None, label: str) -> dict[str, int]:
    """Return the position, from 0, of each role in a file with no header."""
    width = max(map(len, rows))
    found = {}
    for role in roles:
        if (place := _position(role, width, label)) is not None:
            found[role.name] = place
        elif role.given is not None:
            raise InputError(
                f"There is no column {quoted(role.given)} in {label}, which starts with "
                f"{quoted(', '.join(rows[0]))}. Give a position from 1 with {role.flag}."
            )
    usual = layout(rows) if layout else [role.name for role in roles[:width]] if width <= len(roles) else []
    # Ids that are not where they usually are show that the usual order does not hold for the rest either.
    ids = {role.name for role in roles if role.kind == "id"}
    if all(set(usual[place : place + 1]) & ids for name, place in found.items() if name in ids):
        for place, name in enumerate(usual):
            if name and place not in found.values():
                found.setdefault(name, place)
    for role in roles:
        if role.required and role.name not in found:
            flags = ", ".join(role.flag for role in roles)
            raise InputError(
                f"Cannot tell which of the {counted(width, 'column')} of {label} is the "
                f"{noun_of(role.name)}: it has no header, and starts with {quoted(', '.join(rows[0]))}. "
                f"Give positions from 1 with {flags}."
            )
    return _checked(found, roles, label)


def _check_not_continued(role: Role, first: str, headers: Sequence[str], label: str) -> None:
    if not role.several or role.given is not None:
        return
    stem = f"({plain_name(first)}|{role.name})"
    known = set(map(plain_name, role.fallback))  # "iso3" is another spelling of "iso", and not a third value.
    for header in headers:
        name = plain_name(header)
        if name not in known and re.fullmatch(rf"{stem}\d\d?|(second|secondary|other){stem}", name):
            raise InputError(
                f"Columns {quoted(first)} and {quoted(header)} of {label} could both hold a {role.name}. "
                f"Put them in one cell or in a row each, or choose one column with {role.flag}."
            )


def _position(role: Role, width: int, label: str) -> int | None:
    if role.position is not None and not 1 <= role.position <= width:
        raise InputError(
            f"{role.flag} is {role.given}, but {label} has {counted(width, 'column')}. Count from 1."
        )
    return None if role.position is None else role.position - 1


def _checked(found: dict[str, int], roles: Sequence[Role], label: str) -> dict[str, int]:
    if not found.keys() & {role.name for role in roles}:
        flags = " or ".join(role.flag for role in roles)
        raise InputError(f"No column of {label} is one that this command reads. Name one with {flags}.")
    ids = [role for role in roles if role.kind == "id" and role.name in found]
    for role in ids:
        for other in roles:
            if other is not role and other.kind != "text" and found.get(other.name) == found[role.name]:
                raise InputError(f"{role.flag} and {other.flag} name the same column. Give each its own.")
    return {role.name: found[role.name] for role in roles if role.name in found}
