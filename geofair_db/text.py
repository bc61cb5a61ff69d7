"""Put users' text and our figures into messages and terminal tables."""

import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_PASSWORD = re.compile(r"(://[^:/@]*:).*(?=@)|([?&]password=)[^&]*", re.IGNORECASE)


def printable(value: object) -> str:
    r"""Return the value as text in which no character can steer a terminal.

    >>> print(printable("caf\xe9\x1b[2J"))
    café\x1b[2J
    """
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(value))


def quoted(value: object, limit: int = 120) -> str:
    """Return a name or a value for use in a message: in quotes, printable and not too long.

    >>> print(quoted("postgresql://me:s3@cret@db/films?password=x"))
    "postgresql://me:***@db/films?password=***"
    """
    text = str(value)
    if "://" in text:
        # A URL typed in the wrong place must not give away its password. The cut keeps the search short.
        text = _PASSWORD.sub(r"\1\2***", text[: 100 * limit])
    ellipsis = "..." if len(text) > limit else ""
    return f'"{printable(text[:limit])}{ellipsis}"'


def listed(names: Sequence[str], limit: int = 12) -> str:
    """Return the first few names of groups or segments, for a message.

    >>> print(listed(["a", "b", "c"], 2))
    "a", "b" and 1 more
    """
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(quoted(name, 40) for name in names[:limit]) + more


def loose(name: str) -> str:
    """Return a name without what a slip of the hand changes: case, spacing, width and a final period."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def counted(number: int, noun: str) -> str:
    """Return a count with its noun.

    >>> counted(1, "user"), counted(6040, "user")
    ('1 user', '6,040 users')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table(frame: "pl.DataFrame") -> str:
    """Return every row of the frame as aligned text, with fractions to four places."""
    from tabulate import tabulate

    rows = [[_cell(value) for value in row] for row in frame.iter_rows()]
    align = ["right" if dtype.is_numeric() else "left" for dtype in frame.dtypes]
    return tabulate(rows, frame.columns, disable_numparse=True, colalign=align if rows else None)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:z.4f}" if isinstance(value, float) else printable(value)
