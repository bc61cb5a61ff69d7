"""Refuse a log with an unused column which shows that its rows may not be one impression each."""

from collections.abc import Collection

import polars as pl

from geofair_db.errors import InputError
from geofair_db.ingest.columns.cells import BadCells, as_text
from geofair_db.ingest.columns.location import Location
from geofair_db.ingest.columns.numbers import NumberReader, looks_numeric
from geofair_db.ingest.columns.roles import plain_name
from geofair_db.ingest.logs.roles import CLUSTER_ROLES, COUNT_FALLBACKS, COUNT_NAMES, NO_COUNT, TOTAL_FORMS
from geofair_db.ingest.recipes import RECIPES, query_option, sql_name
from geofair_db.store.sqltext import literal
from geofair_db.text import listed, loose, quoted

EVENT_STEMS = ("event", "action", "interaction", "activity", "behavior", "behaviour")
EVENT_COLUMNS = {stem + ending for stem in EVENT_STEMS for ending in ("", "type", "name", "kind")}
# These may as well sort the items, so they count only if one of their values names an event.
VAGUE_EVENT_COLUMNS = {"type", "kind", "rowtype", "recordtype", "logtype"}
# The words by which a value is taken for an impression, the surest first.
IMPRESSION_WORDS = ("impression", "viewitemlist", "shown", "served", "exposure", "display", "view", "show")
EVENT_WORDS = {*IMPRESSION_WORDS, "click", "addtocart", "purchase"}

COUNT_COLUMNS = {plain_name(name) for name in (*COUNT_NAMES, *COUNT_FALLBACKS)}
# These are too vague to be used unasked. The last two are what Polars and BigQuery call a count.
VAGUE_COUNT_COLUMNS = {
    *(plain_name(form.format(noun)) for form in TOTAL_FORMS for noun in ("view", "event", "exposure")),
    *("n", "num", "total", "freq", "frequency", "shown", "timesshown", "served", "displays", "len", "f0"),
}


class EventTypeCheck:
    """Refuses a column of event types that has several values, since a click is no impression."""

    def __init__(self, *, has_query: bool) -> None:
        self._has_query = has_query
        # The values that each column has had so far, in any block or file.
        self._values: dict[str, set[str]] = {}

    def wants(self, column: Location, found: Collection[str]) -> bool:
        """Say whether the column's name is one for event types."""
        return _own_name(column.name) in EVENT_COLUMNS | VAGUE_EVENT_COLUMNS

    def inspect(self, column: Location, cells: pl.Series, role_cells: pl.DataFrame, label: str) -> None:
        """Take in a block, and refuse once there are two types."""
        if cells.dtype.is_nested():
            return
        values = self._values.setdefault(column.name, set())
        values.update(as_text(cells.unique()).drop_nulls())
        if len({loose(value) for value in values}) < 2:
            return
        if _own_name(column.name) in VAGUE_EVENT_COLUMNS and EVENT_WORDS.isdisjoint(map(plain_name, values)):
            values.clear()
            return
        raise InputError(
            f"Column {quoted(column.header)} of {label} has several types of event "
            f"({listed(sorted(values))}), and every row would count as an impression. "
            + self._ways_out(column, sorted(values))
        )

    def _ways_out(self, column: Location, values: list[str]) -> str:
        if self._has_query or column.path:
            return (
                "Select the impressions with --query. If every row is an impression, have the query "
                f"leave out the column. See {RECIPES}."
            )
        name = sql_name(column.name)
        keep_one = query_option(f"select * from source where {name} = {literal(_likely_impression(values))}")
        keep_all = query_option(f"select * exclude ({name}) from source")
        return f"Keep the type that is one, as with {keep_one}. If every row is one, pass {keep_all}."


class CountCheck:
    """Refuses a column that may count impressions, but could not be taken for that by its name alone."""

    def __init__(self, decimal: str | None) -> None:
        self._decimal = decimal

    def wants(self, column: Location, found: Collection[str]) -> bool:
        """Say whether the column's name is one for counts, in a log that has none so far."""
        if "count" in found:
            return False
        has_ids = any(role in found for role in CLUSTER_ROLES)
        return _own_name(column.name) in (COUNT_COLUMNS if has_ids else COUNT_COLUMNS | VAGUE_COUNT_COLUMNS)

    def inspect(self, column: Location, cells: pl.Series, role_cells: pl.DataFrame, label: str) -> None:
        """Refuse any number but 1, with which both readings agree."""
        if cells.dtype.is_nested():
            return
        for text in as_text(cells.unique(maintain_order=True)).drop_nulls():
            if not looks_numeric(text):
                return
            if not self._is_one(text):
                raise InputError(
                    f"Column {quoted(column.header)} of {label} holds numbers such as {quoted(text)}. If "
                    f"they say how many impressions a row stands for, pass --count {quoted(column.name)}. "
                    f"If each row is one impression, pass --count {NO_COUNT}."
                )

    def _is_one(self, text: str) -> bool:
        try:
            return NumberReader(self._decimal).read(pl.Series([text])).item() == 1
        except BadCells:
            return False


def _own_name(name: str) -> str:
    """Return a column's plain name or, for a nested field, that of the field."""
    whole = plain_name(name)
    return whole if whole in EVENT_COLUMNS else plain_name(name.rpartition(".")[2])


def _likely_impression(values: list[str]) -> str:
    named = (value for word in IMPRESSION_WORDS for value in values if word in plain_name(value))
    return next(named, values[0])
