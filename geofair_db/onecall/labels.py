"""Open the labels that one call is given, as a store."""

from collections.abc import Iterator
from contextlib import contextmanager

from geofair_db.database import Database, scratch_database
from geofair_db.ingest import Source
from geofair_db.store import copying
from geofair_db.store.store import Store


@contextmanager
def open_labels(
    countries: Source | Database, segments: Source | None, ratings: Source | None
) -> Iterator[Store]:
    """Yield a store with these labels, open to read. A `Database` of the caller's is never written to."""
    if isinstance(countries, Database) and segments is None and ratings is None:
        with countries._store.reading():
            yield countries._store
        return
    with scratch_database() as db:
        if isinstance(countries, Database):
            replacements = {"geofair_segments": segments, "ratings": ratings}
            kept_tables = [table for table, given in replacements.items() if given is None]
            copying.copy_labels(countries._store, db._store, *kept_tables)
        else:
            db.load_countries(countries)
        if ratings is not None:
            db.load_ratings(ratings)
        if segments is not None:
            db.load_segments(segments)
        with db._store.reading():
            yield db._store
