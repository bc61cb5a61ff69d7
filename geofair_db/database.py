"""The Python interface: one method per verb."""

import os

import duckdb

from geofair_db.store.store import Store
from geofair_db.verbs.compare import compare
from geofair_db.verbs.drop import drop
from geofair_db.verbs.export import export
from geofair_db.verbs.frontier import frontier
from geofair_db.verbs.gate import gate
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


class Database(Store):
    """A store with its verbs. The methods and their options have the names of the commands."""

    load_countries = load_countries
    load_ratings = load_ratings
    load_candidates = load_candidates
    load_log = load_log
    load_groups = load_groups
    load_targets = load_targets
    load_segments = load_segments
    load_catalogue = load_catalogue
    split = split
    recommend = recommend
    measure = measure
    compare = compare
    rerank = rerank
    frontier = frontier
    prices = prices
    export = export
    runs = runs
    drop = drop
    report = report
    gate = gate
    sql = sql
    prune = prune
    publish = publish


def connect(target: str | os.PathLike[str] | duckdb.DuckDBPyConnection, *, schema: str = "main") -> Database:
    """Return the database in a file, in ":memory:" or behind an open DuckDB connection.

    A file is created by the first load, and opened for writing only by a verb that writes.
    A connection is borrowed: it stays open, with its settings as they were.
    """
    return Database(target, schema)
