import lzma

import duckdb
import pytest

import geofair_db
from geofair_db.store.schema import FORMAT_VERSION
from tests.formats.make import packed
from tests.shop import CANDIDATES, EXPOSURE_GAP, stock

RUNS = {1: ["plain", "fair"], 2: ["plain", "fair", "weighed", "served"]}
COLUMNS = """
    select table_name, column_index, column_name, data_type, is_nullable, column_default
    from duckdb_columns() semi join duckdb_tables() using (table_oid) order by all
"""


def unpacked(version, folder):
    (folder / "old.duckdb").write_bytes(lzma.decompress(packed(version).read_bytes()))
    return folder / "old.duckdb"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_file_of_every_format_version_can_be_read_and_written(version, tmp_path):
    with geofair_db.connect(unpacked(version, tmp_path)) as db:
        assert db.runs()["run"].to_list() == RUNS[version]
        assert db.gate("plain", tolerance=0).largest_gap == pytest.approx(EXPOSURE_GAP)
        assert db._store.value("select count(distinct run) from disparity_history") == 1 + len(RUNS[version])
        db.load_candidates(CANDIDATES, run="new", k=2)
        db.rerank("new", into="lawful", scheme="union", basis="law")
        assert db.gate("lawful", tolerance=0)


def test_the_tables_do_not_change_unless_the_format_version_does(db, tmp_path):
    with duckdb.connect(unpacked(FORMAT_VERSION, tmp_path), read_only=True) as kept:
        assert stock(db)._store.rows(COLUMNS) == kept.execute(COLUMNS).fetchall(), (
            "sql/schema has changed. If this format version was released, raise FORMAT_VERSION and migrate. "
            "Then run: python -m tests.formats.make"
        )
