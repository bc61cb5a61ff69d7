"""The Python interface: one method per verb."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

import duckdb
import polars as pl

from geofair_db.forks import refuse_forked_worker
from geofair_db.options import explained
from geofair_db.progress import shown
from geofair_db.store.store import Parameters, Store
from geofair_db.verbs import call
from geofair_db.verbs.compare import compare
from geofair_db.verbs.drop import drop
from geofair_db.verbs.export import export
from geofair_db.verbs.frontier import frontier
from geofair_db.verbs.gate import gate
from geofair_db.verbs.lists import lists
from geofair_db.verbs.load_candidates import load_candidates
from geofair_db.verbs.load_catalogue import load_catalogue
from geofair_db.verbs.load_countries import load_countries
from geofair_db.verbs.load_groups import load_groups
from geofair_db.verbs.load_log import load_log
from geofair_db.verbs.load_ratings import load_ratings
from geofair_db.verbs.load_segments import load_segments
from geofair_db.verbs.load_targets import load_targets
from geofair_db.verbs.measure import measure
from geofair_db.verbs.prices import prices
from geofair_db.verbs.prune import prune
from geofair_db.verbs.publish import publish
from geofair_db.verbs.recommend import recommend
from geofair_db.verbs.report import report
from geofair_db.verbs.rerank import rerank
from geofair_db.verbs.runs import runs
from geofair_db.verbs.split import split
from geofair_db.verbs.sql import sql

Options = ParamSpec("Options")
Result = TypeVar("Result")


def _method(
    verb: Callable[Concatenate[Store, Options], Result],
) -> Callable[Concatenate["Database", Options], Result]:
    """Make a verb a method of `Database`, which gives it the store. It keeps its signature."""

    @wraps(verb)
    def method(self: "Database", /, *given: Options.args, **options: Options.kwargs) -> Result:
        with shown(verb.__name__, wanted=self._progress):
            return call(verb, self._store, *given, **options)

    return explained(method)


class Database:
    """What `connect` returns. The methods and their options have the names of the commands."""

    load_countries = _method(load_countries)
    load_ratings = _method(load_ratings)
    load_candidates = _method(load_candidates)
    load_log = _method(load_log)
    load_groups = _method(load_groups)
    load_targets = _method(load_targets)
    load_segments = _method(load_segments)
    load_catalogue = _method(load_catalogue)
    split = _method(split)
    recommend = _method(recommend)
    measure = _method(measure)
    compare = _method(compare)
    rerank = _method(rerank)
    frontier = _method(frontier)
    prices = _method(prices)
    lists = _method(lists)
    export = _method(export)
    runs = _method(runs)
    drop = _method(drop)
    report = _method(report)
    gate = _method(gate)
    sql = _method(sql)
    prune = _method(prune)
    publish = _method(publish)

    def __init__(
        self,
        target: str | os.PathLike[str] | duckdb.DuckDBPyConnection,
        schema: str = "main",
        progress: bool = False,
    ) -> None:
        self._store = Store(target, schema)
        self._progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        place = self._store.path or ("a borrowed connection" if self._store.borrowed else "memory")
        return f"<geofair_db.Database in {place}, schema {self._store.schema!r}>"

    @property
    def con(self) -> duckdb.DuckDBPyConnection:
        """The DuckDB connection, for your own queries. A file that no verb has opened is opened to read."""
        return self._store.con

    def frame(self, query: str, parameters: Parameters = None) -> pl.DataFrame:
        """Return the result of your own query as a Polars frame."""
        refuse_forked_worker()
        return self._store.frame(query, parameters)

    def close(self) -> None:
        """Let go of the file. A borrowed connection stays open."""
        self._store.close()


def connect(
    target: str | os.PathLike[str] | duckdb.DuckDBPyConnection,
    *,
    schema: str = "main",
    progress: bool = False,
) -> Database:
    """Return the database in a file, in ":memory:" or behind an open DuckDB connection.

    A file is created by the first load, and opened for writing only by a verb that writes.
    A connection is borrowed: it stays open, with its settings as they were.
    With `progress`, a verb that takes long shows on a terminal what it is doing.
    """
    return Database(target, schema, progress)


def scratch_database() -> Database:
    """Return a database in memory for our own use, in a call that stores nothing for the user."""
    database = Database(":memory:")
    database._store.is_scratch = True
    return database
