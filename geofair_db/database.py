"""The Python interface: one method per verb."""

import os

import duckdb

from geofair_db.options import explained
from geofair_db.store.store import Store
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


class Database(Store):
    """A store with its verbs. The methods and their options have the names of the commands."""

    load_countries = explained(load_countries)
    load_ratings = explained(load_ratings)
    load_candidates = explained(load_candidates)
    load_log = explained(load_log)
    load_groups = explained(load_groups)
    load_targets = explained(load_targets)
    load_segments = explained(load_segments)
    load_catalogue = explained(load_catalogue)
    split = explained(split)
    recommend = explained(recommend)
    measure = explained(measure)
    compare = explained(compare)
    rerank = explained(rerank)
    frontier = explained(frontier)
    prices = explained(prices)
    lists = explained(lists)
    export = explained(export)
    runs = explained(runs)
    drop = explained(drop)
    report = explained(report)
    gate = explained(gate)
    sql = explained(sql)
    prune = explained(prune)
    publish = explained(publish)


def connect(target: str | os.PathLike[str] | duckdb.DuckDBPyConnection, *, schema: str = "main") -> Database:
    """Return the database in a file, in ":memory:" or behind an open DuckDB connection.

    A file is created by the first load, and opened for writing only by a verb that writes.
    A connection is borrowed: it stays open, with its settings as they were.
    """
    return Database(target, schema)
