"""Put a query that would load a refused source into a message, so that it can be pasted as it stands."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache

import duckdb

from geofair_db.errors import InputError
from geofair_db.store.postgres_session import is_url
from geofair_db.store.sqltext import identifier
from geofair_db.text import printable

RECIPES = "docs/recipes.md"
# A shell gives these a meaning even between double quotes.
SPECIAL_IN_QUOTES = re.compile(r'["$`\\!]')
ADVISES_A_QUERY = re.compile(r"--query [\"']select")


def query_option(query: str) -> str:
    """Return the option with its value, quoted for a shell.

    >>> print(query_option("select * from source where kind = 'view'"))
    --query "select * from source where kind = 'view'"
    """
    query = printable(query)
    return f"--query {shlex.quote(query)}" if SPECIAL_IN_QUOTES.search(query) else f'--query "{query}"'


def sql_name(column: str) -> str:
    """Return a column's name for a query, in quotes only if it needs them.

    >>> print(sql_name("item_id"), sql_name("Item ID"), sql_name("order"))
    item_id "Item ID" "order"
    """
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", column) and column.lower() not in _reserved_words()
    return column if is_plain else identifier(column)


def negated(column: str) -> str:
    """Return SQL for minus a column, which may hold numbers or text with either decimal mark."""
    return f"-replace({sql_name(column)}::text, ',', '.')::double"


def advice_for_wide_rows(user_column: str) -> str:
    """Return how to load a file with no header, in which each row is a user and then that user's items."""
    user = sql_name(user_column)
    query = f"select {user} as user_id, list_value(*columns(* exclude ({user}))) as item_id from source"
    return (
        "If further columns hold the rest of each user's list, head them all rec_1, rec_2 and so on, or pass "
        f"{query_option(query)}."
    )


@contextmanager
def fitting_advice(source: object, options: Mapping[str, object]) -> Iterator[None]:
    """Say what `source` means in an advised query, where pasting it would drop the user's own or fail."""
    try:
        yield
    except InputError as error:
        if options.get("query") is not None:
            remark = "In the place of source, write your own query in brackets."
        elif is_url(source):
            remark = "Write the name of your table instead of source. The query then runs in PostgreSQL."
        else:
            raise
        if not ADVISES_A_QUERY.search(error.reason) or error.reason.endswith(remark):
            raise
        raise InputError(f"{error.reason} {remark}") from error


@cache
def _reserved_words() -> set[str]:
    query = (
        "select keyword_name from duckdb_keywords() where keyword_category in ('reserved', 'type_function')"
    )
    with duckdb.connect() as con:
        return {word for (word,) in con.sql(query).fetchall()}
