import pytest

import geofair_db
from geofair_db.ingest import Role, item_role, open_source, user_role

RATING = Role("rating", ["rating"], kind="number", required=False, complete=False)


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Return a source as it is, or the file in which text or bytes were saved."""
    file = tmp_path_factory.mktemp("read") / "table"

    def save(source):
        if not isinstance(source, str | bytes):
            return source
        file.write_bytes(source.encode() if isinstance(source, str) else source)
        return file

    return save


@pytest.fixture(scope="session")
def store():
    with geofair_db.connect(":memory:") as db:
        with db._store.writing(create=True):
            pass
        with db._store.reading():
            yield db._store


@pytest.fixture(scope="session")
def read(saved, store):
    """Return the rows that the reading path finds in a source. Bytes are first saved as a file."""

    def rows(source, roles=None, **options):
        source = saved(source) if isinstance(source, bytes) else source
        with open_source(
            store, source, roles or [user_role(), item_role(), RATING], widen=False, **options
        ) as table:
            return table.lazy.collect().rows()

    return rows
