"""Read the files in sql/, and put names into SQL safely."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import takewhile

from geofair_db.errors import InputError
from geofair_db.text import quoted

# One part of a dotted name: in double quotes, in backticks or bare.
_NAME_PART = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|[^."`]+'


def identifier(name: str) -> str:
    """Quote a name for DuckDB or PostgreSQL.

    >>> print(identifier('a"b'))
    "a""b"
    """
    return '"' + name.replace('"', '""') + '"'


def table_name(name: str, quote: str = '"', *, bare_case: str | None = None) -> str:
    """Quote a user's NAME or SCHEMA.NAME. Bare parts go to `bare_case`, which is "lower" in PostgreSQL."""
    valid = isinstance(name, str) and re.fullmatch(rf"({_NAME_PART})(\.({_NAME_PART})){{0,2}}", name)
    if not valid or not name.isprintable() or "${" in name:  # Spark expands ${...} even inside quotes.
        raise InputError(f"{quoted(name)} is not the name of a table. Write NAME or SCHEMA.NAME.")
    parts = []
    for part in re.findall(_NAME_PART, name):
        if part[0] in '"`':
            their_quote = part[0]
            part = part[1:-1].replace(2 * their_quote, their_quote)
        elif bare_case == "lower":
            part = re.sub("[A-Z]+", lambda letters: letters[0].lower(), part)
        elif bare_case == "upper":
            part = re.sub("[a-z]+", lambda letters: letters[0].upper(), part)
        parts.append(quote + part.replace(quote, 2 * quote) + quote)
    return ".".join(parts)


def literal(text: str) -> str:
    """Quote text for the few places where DuckDB takes no parameter."""
    return "'" + text.replace("'", "''") + "'"


def one_of(column: str, names: Sequence[str]) -> str:
    """Return a condition that the column has one of these names. No names at all mean any."""
    if len(names) == 1:  # DuckDB takes an equality through a left join, but not a list.
        return f"{column} = {literal(names[0])}"
    return f"{column} in ({', '.join(map(literal, names))})" if names else "true"


def statements(*folders: str) -> dict[str, str]:
    """Return the SQL of each file in or below these folders of sql/, by the name of its table or view."""
    return dict(_read(folders))


@cache
def _read(folders: tuple[str, ...]) -> dict[str, str]:
    paths = [path for folder in folders for path in _sql_files(files("geofair_db.sql") / folder)]
    return {
        path.name.removesuffix(".sql"): path.read_text(encoding="utf-8")
        for path in sorted(paths, key=lambda path: path.name)
    }


def _sql_files(folder: Traversable) -> Iterator[Traversable]:
    for path in folder.iterdir():
        if path.is_dir():
            yield from _sql_files(path)
        elif path.name.endswith(".sql"):
            yield path


def heading(statement: str) -> str:
    """Return the first paragraph of the comment that opens a statement."""
    lines = takewhile(lambda line: line.startswith("-- "), statement.splitlines())
    return " ".join(line.removeprefix("--").strip() for line in lines)


@lru_cache(maxsize=512)
def sources(select: str) -> tuple[str, ...]:
    """Return the bare names that a select reads from. The same files are asked about again and again."""
    without_comments = re.sub("--.*", "", select)
    return tuple(re.findall(r"\b(?:from|join) (\w+)(?![\w.])", without_comments))


def in_dependency_order(wanted: Iterable[str], selects: Mapping[str, str]) -> list[str]:
    """Return the wanted selects and those that they read, each after what it reads."""
    ordered: dict[str, None] = {}

    def visit(name: str) -> None:
        if name in selects and name not in ordered:
            for source in sources(selects[name]):
                if source != name:
                    visit(source)
            ordered[name] = None

    for name in wanted:
        visit(name)
    return list(ordered)


def with_clause(wanted: Iterable[str], selects: Mapping[str, str], *, hint: str = "") -> str:
    """Return a WITH clause that defines the wanted selects and all that they read.

    Replacing an entry of `selects` runs the same formulas on other rows, such as lists not yet stored.
    """
    steps = [
        f"{name} as {hint}(\n{selects[name].rstrip()}\n)" for name in in_dependency_order(wanted, selects)
    ]
    return "with " + ",\n\n".join(steps) + "\n"
