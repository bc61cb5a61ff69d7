import pytest

import geofair_db
from geofair_db.reading import Role, item_role, open_source, user_role

RATING = Role("rating", ["rating"], kind="number", required=False, complete=False)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Return the rows that the reading path finds in a source. Bytes are first saved as a file."""
    file = tmp_path_factory.mktemp("read") / "table"

    def rows(source, roles=None, **options):
        if isinstance(source, bytes):
            file.write_bytes(source)
            source = file
        with (
            db._store.writing(),
            open_source(db._store, source, roles or [user_role(), item_role(), RATING], **options) as table,
        ):
            return table.lazy.collect().rows()

    with geofair_db.connect(":memory:") as db:
        with db._store.writing(create=True):
            pass
        yield rows
