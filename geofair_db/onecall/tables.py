"""Give each table of a call the options that are meant for it, and say which table an error is about."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from geofair_db.errors import GeofairError, InputError
from geofair_db.ingest import ReadOptions
from geofair_db.onecall import sparse
from geofair_db.onecall.call_options import TableOptions
from geofair_db.option_help import COLUMNS, flag
from geofair_db.result_frame import is_pandas
from geofair_db.text import listed, quoted

RATING_TABLES = ("ratings", "test")
_RATINGS = ("user", "item", "rating", "timestamp", "part_column")
# The options of each table, beside the `ReadOptions` that all of them take.
OWN_OPTIONS = {
    "candidates": ("user", "item", "score", "rank", "algorithm"),
    "countries": ("item", "country", "coproductions", "aliases", "allow_unrecognised"),
    "groups": ("item", "country", "group", "coproductions", "label_separator", "aliases"),
    "targets": ("group", "share", "min_share", "max_share", "segment", "allow_empty_segments"),
    "segments": ("user", "segment", "allow_empty_segments"),
    "ratings": (*_RATINGS, "part"),
    "test": (*_RATINGS, "implicit_value", "min_relevant_rating"),
    "traffic": (),
}
# These go to every table that takes them, and a mapping is their value itself.
FOR_ALL_TABLES = ("aliases", "allow_empty_segments")
# The columns that the keys and values of a mapping stand for.
COLUMNS_OF_MAPPING = {
    "countries": ("item_id", "country"),
    "groups": ("item_id", "group_name"),
    "targets": ("group_name", "share"),
    "segments": ("user_id", "segment"),
    "traffic": ("user_id", "weight"),
}


class Tables:
    """The tables that one call was given, by the name of their argument. Arrays and a Database are none."""

    def __init__(self, given: Mapping[str, Any], options: Mapping[str, Any]) -> None:
        self.given = {name: given[name] for name in OWN_OPTIONS if given.get(name) is not None}
        self._options: dict[str, dict[str, Any]] = {name: {} for name in OWN_OPTIONS}
        for option in TableOptions.__annotations__:
            if options.get(option) is not None:
                for name, value in self._by_table(option, options[option]).items():
                    self._options[name][option] = value

    def __contains__(self, name: str) -> bool:
        return name in self.given

    def options(self, name: str) -> dict[str, Any]:
        """Return the options for a table's loader."""
        return dict(self._options[name])

    @contextmanager
    def reading(self, name: str, advice_on_ids: str = "") -> Iterator[Any]:
        """Yield a table as a source that a loader takes. An error in the block is about this table.

        `advice_on_ids` is added to an error about ids that do not match.
        """
        try:
            yield self._source(name)
        except GeofairError as error:
            is_about_ids = "--allow-mismatch" in error.reason
            advice = [
                advice_on_ids if is_about_ids else "",
                self._advice_on_form(name, is_about_ids=is_about_ids),
                self._advice_on_options(name, error.reason),
            ]
            opening = "" if name == "candidates" else f"In {name}=: "
            error.args = ("\n".join([opening + error.reason, *filter(None, advice)]),)
            raise

    def _source(self, name: str) -> Any:
        given = self.given.get(name)
        if name in COLUMNS_OF_MAPPING and is_mapping(given):
            return _of_mapping(given, *COLUMNS_OF_MAPPING[name])
        if name in RATING_TABLES and sparse.matrix_in(given) is not None:
            return sparse.as_table(given)
        return given

    def _advice_on_form(self, name: str, *, is_about_ids: bool) -> str:
        """Say what a table that is neither a file nor a frame stands for, or what it could be instead."""
        given = self.given.get(name)
        if given is None or _is_file(given) or _column_names(given):
            return ""
        if name in COLUMNS_OF_MAPPING:
            key, value = COLUMNS_OF_MAPPING[name]
            return f"As a dictionary, {name}= is {{{key}: {value}}}."
        if name in RATING_TABLES and sparse.matrix_in(given) is None:
            return f"{name}= also takes a SciPy sparse matrix of users x items."
        return sparse.advice(name) if is_about_ids and sparse.matrix_in(given) is given else ""

    def _by_table(self, option: str, value: Any) -> Mapping[str, Any]:
        """Return the value that an option has for each table that it is meant for."""
        takers = self._takers(option)
        if not takers:
            owners = " or ".join(name for name in OWN_OPTIONS if _takes(name, option))
            raise InputError(f"{flag(option)} says how to read a table of {owners}, and the call has none.")
        if option in FOR_ALL_TABLES or not isinstance(value, Mapping):
            return dict.fromkeys(self._meant_for(option, value), value)
        for name in value:
            if name not in takers:
                raise InputError(f"{flag(option)} can be set for {listed(takers)}, but not {quoted(name)}.")
        return value

    def _takers(self, option: str) -> list[str]:
        return [name for name in self.given if _takes(name, option)]

    def _meant_for(self, option: str, value: Any) -> list[str]:
        """Return the tables that get a plain value.

        A column's name goes to each frame that has it. Otherwise an option goes to the first file that takes
        it, or else to the first table. A query always goes to the first table, since a frame takes one too.
        """
        takers = self._takers(option)
        if option in FOR_ALL_TABLES:
            return takers
        if option in COLUMNS:
            with_column = [name for name in takers if value in _column_names(self.given[name])]
            if with_column:
                return with_column
        files = [name for name in takers if _is_file(self.given[name]) and option != "query"]
        return (files or takers)[:1]

    def _advice_on_options(self, name: str, message: str) -> str:
        """Say how to aim the options that a message names at this table, where a plain value would miss."""
        given = self.given.get(name)
        named = dict.fromkeys(word.replace("-", "_") for word in re.findall(r"--(?:no-)?([a-z-]+)", message))
        astray = [
            option
            for option in named
            if name in self._takers(option)
            and name not in self._meant_for(option, None)
            and (option not in COLUMNS or _is_file(given))
        ]
        examples = " or ".join(f'{option}={{"{name}": ...}}' for option in astray)
        return f"For this table, write {examples}." if astray else ""


def is_mapping(given: Any) -> bool:
    """Say whether this is a mapping or a pandas Series."""
    return isinstance(given, Mapping) or (hasattr(given, "items") and getattr(given, "ndim", None) == 1)


def _takes(name: str, option: str) -> bool:
    return option in OWN_OPTIONS[name] or option in ReadOptions.__annotations__


def _is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _column_names(source: Any) -> list[Any]:
    """Return the columns of a frame, or none for a source that would have to be read to tell."""
    if isinstance(source, pl.LazyFrame):
        return source.collect_schema().names()
    if hasattr(source, "column_names"):  # An Arrow table.
        return list(source.column_names)
    if is_pandas(source):
        return [*source.columns, *filter(None, source.index.names)]
    return list(getattr(source, "columns", []))


def _of_mapping(mapping: Any, key_column: str, value_column: str) -> pl.DataFrame:
    """Return a row for each key. Where the values are of several types, all become text."""
    if hasattr(mapping, "notna"):  # pandas has marks of its own for a missing value.
        mapping = mapping.astype(object).where(mapping.notna(), None)
    pairs = list(mapping.items())
    keys = pl.Series(key_column, [_cell(key) for key, _ in pairs], strict=False)
    values = pl.Series(value_column, [_cell(value) for _, value in pairs], strict=False)
    return pl.DataFrame([keys, values])


def _cell(value: Any) -> Any:
    """Return a key or value as a table would hold it: a number, text or nothing. A list becomes JSON."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | np.ndarray):
        return json.dumps([str(entry) for entry in value])
    if isinstance(value, float) and np.isnan(value):
        return None
    return value if isinstance(value, int | float | None) else str(value)
