"""Spare the tests the cost of making the same store again and again, which is most of a small test."""

import pickle
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import wraps
from hashlib import sha256

import duckdb

import geofair_db
from geofair_db.store.sqltext import statements

# All that a test could change in a database but its rows.
SHAPE = """
    select hash(list(fact order by fact)) from (
        select concat(database_name, sql, comment) as fact from duckdb_tables()
        union all select concat(view_oid, comment) from duckdb_views() where not internal
        union all select concat(database_name, schema_name) from duckdb_schemas()
        union all select concat(name, value) from duckdb_settings()
    )
"""
MOST_DEAD_ROWS = 1_000_000  # Deleted rows keep their memory, and slow every scan.
_idle, _lent = [], {}


class _Spare:
    def __init__(self):
        self.db = geofair_db.connect(":memory:")
        with self.db._store.writing(create=True):
            pass
        self.shape, self.blank, self.counts = self.db._store.value(SHAPE), self.rows(), self.count()

    def count(self):
        counts = [f"select '{table}', count(*) from {table}" for table in statements("schema")]
        return {table: rows for table, rows in self.db._store.rows(" union all ".join(counts)) if rows}

    def rows(self):
        return {table: self.db.frame(f"from {table}") for table in self.count()}

    def put(self, rows, over):
        self.db._store.execute(";".join(f"delete from {table}" for table in over))
        for table, frame in rows.items():
            self.db._store.insert(table, frame)

    def is_blank(self):
        return self.count() == self.counts and all(
            self.db.frame(f"from {table}").equals(frame) for table, frame in self.blank.items()
        )

    def has_its_shape(self):
        return self.db._store.value(SHAPE) == self.shape

    def emptied(self):
        """Put the rows of a new store back, and say whether that makes it as good as new."""
        with suppress(geofair_db.StoreError, duckdb.Error):  # The test may have closed it.
            used = self.db._store.value("select sum(estimated_size) from duckdb_tables()")
            if used < MOST_DEAD_ROWS and self.has_its_shape():
                self.put(self.blank, over=self.count())
                return True
        return False


@contextmanager
def empty_store():
    """Lend a store in memory that has its tables and views, and no data."""
    spare = _idle.pop() if _idle else _Spare()
    _lent[spare.db] = spare
    try:
        yield spare.db
    finally:
        del _lent[spare.db]
        _idle.append(spare) if spare.emptied() else spare.db.close()


def remembered(fill):
    """Mark a set-up whose rows depend only on its arguments, of which one is the database. It returns that.

    The first call on an empty store runs it. Later ones copy in the rows that it left.
    """
    left = {}

    @wraps(fill)
    def filled(*arguments, **options):
        (db,) = (each for each in arguments if isinstance(each, geofair_db.Database))
        if db not in _lent or not (spare := _lent[db]).is_blank():
            fill(*arguments, **options)
            return db
        today = datetime.now(UTC).date()  # Runs are dated.
        key = sha256(pickle.dumps(([each for each in arguments if each is not db], options, today))).digest()
        if key in left:
            spare.put(left[key], over=spare.blank)
        else:
            fill(*arguments, **options)
            if spare.has_its_shape():
                left[key] = spare.rows()
        return db

    return filled
