"""Open a transaction in PostgreSQL, and keep the password out of every message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

import polars as pl

from geofair_db.errors import GeofairError, InputError, StoreError
from geofair_db.text import printable

SCHEMES = ("postgresql://", "postgres://")
_NOT_A_URL = (
    "The URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE. In a name or a "
    "password write @ as %40, / as %2F, ? as %3F, & as %26 and % as %25, or put the password in PGPASSWORD."
)


def is_url(source: object) -> bool:
    """Say whether this names a PostgreSQL server."""
    return isinstance(source, str) and source.lower().startswith(SCHEMES)


@contextmanager
def session(url: str, doing: str) -> Iterator[Any]:
    """Yield a cursor inside a transaction, which is rolled back unless the caller commits it."""
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError as error:
        raise GeofairError('PostgreSQL needs an extra: pip install "geofair_db[postgres]".') from error
    scheme, _, address = url.partition("://")
    # With a stray @ or /, part of the password would be taken for the host, and be sent to a name server.
    if not re.fullmatch(r"(?:[^@/?]*@)?[^@]*", address) or not address.isprintable():
        raise InputError(_NOT_A_URL)
    try:
        connection = dbapi.connect(f"{scheme.lower()}://{address}")
    except dbapi.Error as error:
        # The driver's complaints about the URL itself quote it. `from None` keeps them out of tracebacks too.
        wrong = _wrong_option(str(error), address)
        if wrong:
            raise InputError(f"PostgreSQL does not know {wrong} in the URL. Check its spelling.") from None
        found = re.search(r"(connection to server|could not translate).*", str(error))
        if not found:
            raise InputError(_NOT_A_URL) from None
        raise StoreError(f"Cannot connect to PostgreSQL: {_without_secrets(found[0], address)}.") from None
    try:
        with connection.cursor() as cursor:
            yield cursor
    except dbapi.Error as error:
        from_server = re.sub(r"(?s)^.*?(ERROR|FATAL): +", "", str(error))
        reason = _without_secrets(from_server.partition("\n")[0], address)
        raise StoreError(f"Cannot {doing} in PostgreSQL: {reason}.") from None
    finally:
        with suppress(dbapi.Error):
            connection.close()


def frame(cursor: Any, select: str) -> pl.DataFrame:
    """Return a small result."""
    cursor.execute(select)
    return pl.DataFrame(cursor.fetch_arrow())


def _wrong_option(message: str, address: str) -> str | None:
    """Name the option that the driver refused, unless that could be the tail of a password with an &."""
    if value := re.search(r'for connection option "(\w+)"|invalid "?(\w+)"? value:', message):
        return f"the value of {value[1] or value[2]}"
    name = re.search(r'invalid URI query parameter: "(\w+)"', message)
    return f"the option {name[1]}" if name and "password=" not in address else None


def _without_secrets(message: str, address: str) -> str:
    """Return a message without the passwords of a URL, given without its scheme.

    >>> _without_secrets('role "s3 cret" does not exist.', "me:s3%20cret@host/db")
    'role "***" does not exist'
    """
    after_user = re.findall(r"^[^:@/]*:([^@]+)(?=@)", address)
    as_option = re.findall(r"password=([^&]+)", address)
    for secret in after_user + as_option:
        # A password such as "a" must not show through the gaps that it leaves in other words.
        for spelt in (secret, unquote(secret)):
            message = re.sub(rf"(?<!\w){re.escape(spelt)}(?!\w)", "***", message)
    return printable(message[:400].strip().rstrip("."))
