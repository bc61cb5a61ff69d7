"""Describe a column that a loader wants, and say which headers name it."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias

# A column's name, or its position from 1.
Column: TypeAlias = str | int
# The first rows of a file or sheet, with each cell as text.
TextRows: TypeAlias = list[list[str]]
# Given the first rows of a file with no header, return the role of each column (None for a column to ignore).
Layout: TypeAlias = Callable[[TextRows], Sequence[str | None]]

USER_NAMES = (
    *("user_id", "user", "uid", "user_key", "customer_id", "customer", "member_id", "visitor_id"),
    *("reviewer_id", "account_id", "profile_id", "query_id", "qid", "q_id", "query"),
)
USER_FALLBACKS = (
    *("listener_id", "viewer_id", "reader_id", "subscriber_id", "shopper_id", "buyer_id", "player_id"),
    *("learner_id", "person_id"),
)
ITEM_NAMES = (
    *("item_id", "item", "iid", "item_key", "movie_id", "id_movie", "movie", "film_id", "book_id", "isbn"),
    *("product_id", "article_id", "show_id", "title_id", "track_id", "song_id", "artist_id", "video_id"),
    *("content_id", "game_id", "business_id", "asin", "sku", "doc_id", "docno"),
)

# What a header's name does not depend on: RecBole's type, as in user_id:token, and all punctuation.
NOT_PART_OF_A_NAME = re.compile(r":(token|float)(_seq)?\s*$|[\W_]")
# A longer cell is no header, and is not worth a search.
MAX_NAME_CHARACTERS = 300


@dataclass(frozen=True)
class Role:
    """A column that a loader wants.

    Its `kind` says what the loader gets. In each kind an empty cell is null.

    id          Int64 if every cell is a plain integer, else String.
    text        String without outer spaces. A list or an object becomes its JSON text.
    number      Float64.
    score       A number that may be -inf.
    time        Float64 seconds.
    exact time  A time that may bring the column `times.REST` along.
    moment      A Datetime in UTC. A number counts from 1970, in the unit that its size shows.
    """

    # What the loader will call the column.
    name: str
    # The headers that mean it, whatever their case and punctuation.
    usual: Sequence[str]
    # The user's choice of a column, made with `flag`.
    given: Column | None = None
    kind: Literal["id", "text", "number", "score", "time", "exact time", "moment"] = "text"
    # Whether the column must exist.
    required: bool = True
    # Whether each of its cells must be filled.
    complete: bool = True
    # Headers that count only when no usual one is there, such as "id".
    fallback: Sequence[str] = ()
    # The option that names the column, where that does not follow from `name`.
    option: str = ""
    # If set and no column is found, any unread one might be it, and is refused unless it has such a name.
    harmless: Sequence[str] | None = None
    # In a source that has all of these headers, the first of them wins over the usual ones.
    preferred: Sequence[str] = ()
    # Whether a row may have several values, so that a column such as "country_2" must not be passed over.
    several: bool = False
    # Whether one row may hold a user's whole list of these.
    listed: bool = False
    # Headers that count only when no fallback is there either.
    last_resort: Sequence[str] = ()
    # Its headers count only if all of the first roles were found, and none of the second. Those go before it.
    only_beside: Sequence[str] = ()
    not_beside: Sequence[str] = ()

    @cached_property
    def position(self) -> int | None:
        """The user's choice, if it is a number."""
        return int(str(self.given)) if re.fullmatch(r"-?[0-9]{1,9}", str(self.given)) else None

    @property
    def needed(self) -> bool:
        """Whether the column must be there, because the loader requires it or the user named it."""
        return self.required or self.given is not None

    @property
    def flag(self) -> str:
        """The option that names this role's column."""
        return self.option or "--" + noun_of(self.name).replace(" ", "-")

    def is_sought(self, found: Collection[str]) -> bool:
        """Say whether to look for this role, given those that were found so far."""
        has_company = all(role in found for role in self.only_beside)
        return self.needed or (has_company and not any(role in found for role in self.not_beside))

    def matches(self, headers: Sequence[str]) -> list[int]:
        """Return the places, from 0, of the headers that name this role."""
        if isinstance(self.given, str) and self.given in headers:
            return [place for place, header in enumerate(headers) if header == self.given]
        plain_headers = [plain_name(header) for header in headers]
        for names in self._names_to_try(plain_headers):
            wanted = {plain_name(name) for name in names} - {""}
            if places := [place for place, header in enumerate(plain_headers) if header in wanted]:
                return places
        return []

    def holders(self, headers: Sequence[str]) -> list[int]:
        """Return the places of the columns that this role names, or that hold the field that it names."""
        if self.position is not None and self.given not in headers:
            return [self.position - 1]
        if places := self.matches(headers):
            return places
        return [place for place, header in enumerate(headers) if str(self.given).startswith(f"{header}.")]

    def _names_to_try(self, plain_headers: list[str]) -> list[Sequence[str]]:
        """Return sets of names, the strongest first."""
        if isinstance(self.given, str) and not self.given.isdecimal():
            return [[self.given]]
        if self.preferred and all(plain_name(name) in plain_headers for name in self.preferred):
            return [self.preferred[:1]]
        return [self.usual, self.fallback, self.last_resort]


def noun_of(role: str) -> str:
    """Return the word for a role in messages."""
    return role.removesuffix("_id").removesuffix("_name").replace("_", " ")


def user_role(given: Column | None = None, *, required: bool = True) -> Role:
    """Return the role of the user id."""
    return Role("user_id", USER_NAMES, given, kind="id", required=required, fallback=USER_FALLBACKS)


def item_role(given: Column | None = None, *, required: bool = True, fallback: Sequence[str] = ()) -> Role:
    """Return the role of the item id. A table with one row per item may pass `fallback=["id"]`."""
    return Role("item_id", ITEM_NAMES, given, kind="id", required=required, fallback=fallback)


@lru_cache(maxsize=4096)
def plain_name(header: str) -> str:
    """Return a header without case, punctuation or RecBole's type.

    >>> plain_name(" User-ID "), plain_name("user_id:token")
    ('userid', 'userid')
    """
    return NOT_PART_OF_A_NAME.sub("", header[:MAX_NAME_CHARACTERS].casefold())
