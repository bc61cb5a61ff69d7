"""The files of sql/labels and sql/views in another dialect, and the query that some steps make up."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from textwrap import indent

from geofair_db.engines.dialects import Dialect
from geofair_db.store.sqltext import in_dependency_order, sources, statements, with_clause


def step_name(name: str) -> str:
    """Return the name of a table or view of ours in a query, where it must not hide one of the user's."""
    return name if name.startswith("geofair_") else f"geofair_{name}"


class Formulas(Mapping[str, str]):
    """Each file's select by its step's name, translated when it is asked for."""

    def __init__(self, dialect: Dialect, *, translated: bool = True) -> None:
        self._dialect = dialect.name if translated else None
        self._files = {step_name(name): text for name, text in statements("labels", "views").items()}

    def __getitem__(self, name: str) -> str:
        return _translated(self._files[name], self._dialect)

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def query(last: str, steps: Mapping[str, str]) -> str:
    """Return a select with the steps that it reads before it, laid out for people."""
    read = {name: indent(steps[name].strip(), "    ") for name in in_dependency_order(sources(last), steps)}
    return f"{with_clause(read, read)}\n" * bool(read) + last.strip()


@cache
def _translated(statement: str, dialect: str | None) -> str:
    ours = statements("schema", "labels", "views").keys()
    if dialect is None:
        # Only the names of steps change, so that `query` finds all that the statement reads.
        return re.sub(rf"\b(?<=from |join )({'|'.join(ours)})\b", lambda name: step_name(name[0]), statement)
    import sqlglot
    from sqlglot import exp

    tree = sqlglot.parse_one(statement, "duckdb")
    for table in list(tree.find_all(exp.Table)):
        if table.name in ours and step_name(table.name) != table.name:
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this.copy()))
            table.set("this", exp.to_identifier(step_name(table.name)))
        elif isinstance(table.this, exp.GenerateSeries) and dialect == "spark":
            # Spark has DuckDB's range(), for which sqlglot writes a call that Spark refuses.
            ends = [table.this.args["start"], table.this.args["end"]]
            table.set("this", exp.Anonymous(this="range", expressions=ends))
    text = tree.sql(dialect, pretty=True, comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
    # Our files hold no quoted text but lower-case words, and so read the same in lower case.
    return text.lower()
