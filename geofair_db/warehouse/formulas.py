"""The files of sql/labels and sql/views in another dialect, and the query that some steps make up."""

import re
from collections.abc import Mapping
from functools import cache
from textwrap import indent

from geofair_db.store.sqltext import in_dependency_order, sources, statements, with_clause
from geofair_db.warehouse.dialects import Dialect

_FOLDERS = ("schema", "labels", "views")


def step_name(name: str) -> str:
    """Return the name of a table or view of ours in a query, where it must not hide one of the user's."""
    return name if name.startswith("geofair_") else f"geofair_{name}"


def formulas() -> dict[str, str]:
    """Return each file's select by its step's name. Only the names of steps are changed."""
    ours = rf"\b(?<=from |join )({'|'.join(statements(*_FOLDERS))})\b"
    files = statements("labels", "views")
    return {step_name(name): _renamed(ours, text) for name, text in files.items()}


def formula(step: str, dialect: Dialect | None) -> str:
    """Return one file's select in a dialect, or untranslated."""
    if dialect is None:
        return formulas()[step]
    files = statements("labels", "views")
    return _translated(files.get(step) or files[step.removeprefix("geofair_")], dialect.name)


def query(last: str, steps: Mapping[str, str], dialect: Dialect | None) -> str:
    """Return a select with the steps and formulas that it reads before it, laid out for people."""
    read = {
        name: indent((steps.get(name) or formula(name, dialect)).strip(), "    ")
        for name in in_dependency_order(sources(last), {**formulas(), **steps})
    }
    return f"{with_clause(read, read)}\n" * bool(read) + last.strip()


@cache
def _renamed(names: str, statement: str) -> str:
    return re.sub(names, lambda name: step_name(name[0]), statement)


@cache
def _translated(statement: str, dialect: str) -> str:
    import sqlglot
    from sqlglot import exp

    ours = statements(*_FOLDERS)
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
