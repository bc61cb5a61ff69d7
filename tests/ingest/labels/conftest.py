import polars as pl
import pytest

import geofair_db
from tests.stores import remembered


@pytest.fixture
def csv(tmp_path):
    """Write these lines to a new file, and return its path."""

    def write(*lines):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    return write


@remembered
def with_films(db):
    """Five labelled films, two of them co-productions, and one with no country."""
    cells = ["US", "US", "FR|US", "DE|FR|JP", "JP", None]
    db.load_countries(pl.DataFrame({"item_id": range(1, 7), "country": cells}))
    return db


@pytest.fixture
def films(db):
    return with_films(db)


@pytest.fixture(scope="module")
def unchanged():
    """The films, shared by tests whose loads are refused. Ids that a load widened must be put back too."""
    with geofair_db.connect(":memory:") as db:
        yield with_films(db)
        assert db._store.rows("select item_id from geofair_items order by 1") == [
            (item,) for item in range(1, 7)
        ]
