"""Check, query, cache and collect Spark's frames."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import polars as pl

from geofair_db.errors import InputError
from geofair_db.text import listed, printable, quoted
from geofair_db.warehouse.dialects import DIALECTS
from geofair_db.warehouse.formulas import NOT_CODE, formula
from geofair_db.warehouse.templates import render, render_steps

SPARK = DIALECTS["spark"]
INTEGERS = ("tinyint", "smallint", "int", "bigint")


@contextmanager
def refusals() -> Iterator[None]:
    """Raise as ours the message with which a query stops at a row that a load would refuse."""
    from pyspark.errors import PySparkException

    try:
        yield
    except PySparkException as error:
        _, _, fault = str(error).partition("[USER_RAISED_EXCEPTION] geofair: ")
        if not fault:
            raise
        fault = printable(fault.partition(" SQLSTATE")[0][:300])
        raise InputError(f"In the frames, {fault}. Correct those rows, or leave them out.") from error


def template_select(macro: str, *arguments: Any) -> str:
    """Return the select that a macro of sql/warehouse gives for Spark."""
    return render(SPARK, macro, *arguments)


def template_steps(macro: str, *arguments: Any, **named: Any) -> dict[str, str]:
    """Return the steps that a macro of sql/warehouse gives for Spark."""
    return render_steps(SPARK, macro, *arguments, **named)


def nested(select: str, steps: Mapping[str, str]) -> str:
    """Write the steps as subqueries. Under a WITH, Spark ignores the cache of a frame that has one too.

    >>> nested("select * from geofair_b", {"geofair_a": "select 1", "geofair_b": "from geofair_a as a"})
    'select * from (from (select 1) as a) as geofair_b'
    """

    def subquery(found: re.Match[str]) -> str:
        keyword, name, alias = found.groups()
        if name is None:
            return found[0]
        inner = nested(steps.get(name) or formula(name, SPARK), steps)
        return f"{keyword} ({inner}){alias or f' as {name}'}"

    return re.sub(rf"{NOT_CODE}|\b(from|join) (geofair_\w+)( as\b)?", subquery, select)


def collect(frame: Any) -> pl.DataFrame:
    """Bring a small frame to the driver. Nothing gets there in any other way."""
    return pl.DataFrame(frame.toArrow())


def cached(frame: Any) -> bool:
    """Ask Spark to keep a frame, and say whether it will. Some services refuse."""
    from pyspark.errors import PySparkException

    try:
        frame.persist()
    except PySparkException:
        return False
    return True


def check_columns(frame: Any, what: str, *needed: str) -> dict[str, str]:
    """Return the types of a frame's columns. It must have these, and ids that are exact."""
    if not hasattr(frame, "sparkSession"):
        raise InputError(f"The {what} must be a Spark DataFrame, not a {type(frame).__name__}.")
    types = {name.lower(): kind for name, kind in frame.dtypes}
    for name in needed:
        if name not in types:
            raise InputError(f"The {what} have no column {name}, only {listed(list(types))}. Rename one.")
        if name.endswith("_id") and types[name] not in (*INTEGERS, SPARK.text):
            raise InputError(
                f"Column {name} of the {what} is of type {quoted(types[name])}. Cast it to bigint or string."
            )
    return types
