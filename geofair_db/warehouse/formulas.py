"""Translate the formulas of sql/labels and sql/views, and put a query together from them and other steps."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from textwrap import indent

from geofair_db.store.sqltext import in_dependency_order, sources, statements
from geofair_db.warehouse.dialects import Dialect

# A comment, a text or a quoted name. What looks like SQL inside one is none.
NOT_CODE = r"""--.*|'[^']*'|"[^"]*"|`[^`]*`"""


@dataclass(frozen=True)
class Query:
    """A query in parts: its opening comments, the steps that it may read by name, and its last select."""

    comments: list[str]
    steps: dict[str, str]
    last: str

    def text(self, dialect: Dialect) -> str:
        """Return the SQL. A step that is not given is one of our formulas, and unread steps are left out."""
        # Spark and dbt expand what is in braces even inside a comment.
        comments = "".join(f"-- {re.sub('[{}]', '?', line)}\n" for line in self.comments)
        read = steps_read(sources(_code(self.last)), self.steps)
        # As far as what they read allows, the steps keep the order in which they were written.
        names = steps_read([name for name in self.steps if name in read] + read, self.steps)
        steps = [step_text(name, self.steps.get(name) or formula(name, dialect)) for name in names]
        return comments + "with " + ",\n\n".join(steps) + "\n\n" + self.last


def steps_read(wanted: Iterable[str], steps: Mapping[str, str]) -> list[str]:
    """Return the wanted steps or formulas and all that they read, each after what it reads."""
    selects = {**formulas(), **steps}
    return in_dependency_order(wanted, {name: _code(select) for name, select in selects.items()})


def step_text(name: str, select: str) -> str:
    """Return a select as a step of a WITH clause."""
    return f"{name} as (\n{indent(select.strip(), '    ')}\n)"


def step_name(name: str) -> str:
    """Return the name of a table or view of ours in a query, where it must not hide one of the user's."""
    return name if name.startswith("geofair_") else f"geofair_{name}"


def formulas() -> dict[str, str]:
    """Return each formula, untranslated, by the name of its step. It reads other steps by their names."""
    our_table = rf"\b(?<=from |join )({'|'.join(_our_names())})\b"
    return {
        step_name(name): re.sub(our_table, lambda found: step_name(found[0]), select)
        for name, select in statements("labels", "views").items()
    }


def formula(step: str, dialect: Dialect) -> str:
    """Return one formula in a dialect."""
    files = statements("labels", "views")
    return _translated(files.get(step) or files[step.removeprefix("geofair_")], dialect.name)


def _code(select: str) -> str:
    return re.sub(NOT_CODE, "?", select)


def _our_names() -> list[str]:
    return list(statements("schema", "labels", "views"))


@cache
def _translated(select: str, dialect: str) -> str:
    import sqlglot
    from sqlglot import exp

    ours = _our_names()
    tree = sqlglot.parse_one(select, "duckdb")
    for table in list(tree.find_all(exp.Table)):
        if table.name in ours and step_name(table.name) != table.name:
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this.copy()))
            table.set("this", exp.to_identifier(step_name(table.name)))
        elif isinstance(table.this, exp.GenerateSeries) and dialect == "spark":
            # Spark has DuckDB's range(), for which sqlglot writes a call that Spark refuses.
            ends = [table.this.args["start"], table.this.args["end"]]
            table.set("this", exp.Anonymous(this="range", expressions=ends))
    text = tree.sql(
        dialect,
        pretty=True,
        indent=4,
        pad=4,
        max_text_width=110,
        comments=False,
        unsupported_level=sqlglot.ErrorLevel.RAISE,
    )
    # Our files hold no quoted text but lower-case words, and so read the same in lower case.
    return text.lower()
