import gzip
import os
import subprocess
import sys
import threading

import duckdb
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from geofair_db.ingest import Role, item_role, open_source, user_role
from tests.refusals import says

FRAME = pl.DataFrame({"user": [1, 2], "item": ["007", "7"], "rating": [4.5, 3.0]})
ROWS = [(1, "007", 4.5), (2, "7", 3.0)]


class OneShot:
    def __init__(self, frame):
        self.frames = [frame]

    def __arrow_c_stream__(self, requested_schema=None):
        return self.frames.pop().__arrow_c_stream__()


def test_frames_relations_and_streams(read):
    relation = duckdb.connect().sql("from (values (1, '007', 4.5), (2, '7', 3)) t(user_id, item_id, rating)")
    for source in (FRAME, FRAME.lazy(), OneShot(FRAME), relation):
        assert read(source) == ROWS


@pytest.mark.parametrize("names", [["c1", "c0"], ["*", "^.*$"]])
def test_a_frame_s_columns_may_have_any_names(read, names):
    frame = pl.DataFrame(dict(zip(names, [[1], [7]], strict=True)))
    assert read(frame, [user_role(2), item_role(names[0])]) == [(7, 1)]


def test_a_pandas_frame_with_ids_in_its_index(read):
    pandas = pytest.importorskip("pandas")
    assert read(pandas.DataFrame(FRAME.to_dict(as_series=False)).set_index("user")) == ROWS
    mixed = pandas.DataFrame({"user": 1, "item": [1, "007", *range(30_000)]})
    assert read(mixed)[:2] == [(1, "1"), (1, "007")]


def test_uuids_read_alike_from_parquet_and_a_relation_with_other_columns(read, tmp_path):
    user = "123e4567-e89b-42d3-a456-426614174000"
    relation = duckdb.connect().sql(
        f"select uuid '{user}' as user_id, 7 as item_id, interval 1 day as watched"
    )
    relation.select("user_id, item_id").write_parquet(str(tmp_path / "t.parquet"))
    assert read(relation) == read(tmp_path / "t.parquet") == [(user, 7)]


def test_a_borrowed_connection_lends_its_tables_and_is_left_as_found(tmp_path):
    FRAME.write_csv(tmp_path / "r.csv")
    con = duckdb.connect(config={"enable_external_access": False})
    con.execute(
        'create schema mart; create table mart."my recs" as select 1 as user_id, 7 item_id, 0.5 score'
    )
    state = """
        select name, value from duckdb_settings()
        union all select view_name, sql from duckdb_views() where temporary
    """
    before = sorted(con.execute(state).fetchall(), key=str)
    db = geofair_db.connect(con)
    db.load_candidates(table='mart."my recs"', run="a")
    db.load_candidates(con.table('mart."my recs"').filter("score > 0"), run="b")
    db.load_ratings(tmp_path / "r.csv")
    assert con.execute("select run, item_id from top_k order by run").fetchall() == [("a", "7"), ("b", "7")]
    assert sorted(con.execute(state).fetchall(), key=str) == before
    for name in ("missing", 'mart."my recs"; drop table ratings', str(tmp_path / "r.csv")):
        with pytest.raises(InputError, match="table or view"):
            db.load_candidates(table=name, run="c")
    assert con.execute("select count(*) from ratings").fetchall() == [(2,)]


def test_a_folder_or_pattern_of_parts_whose_types_differ(read, tmp_path):
    FRAME[1].cast({"item": pl.Int8}).write_parquet(tmp_path / "part-10.parquet")
    FRAME[0].write_parquet(tmp_path / "part-2.parquet")
    FRAME.clear().write_parquet(tmp_path / "part-3.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read(tmp_path) == read(f"{tmp_path}/part-*.parquet") == ROWS
    FRAME.drop("rating").write_parquet(tmp_path / "part-11.parquet")
    with pytest.raises(InputError, match="only some have a rating column"):
        read(tmp_path)


def test_a_pattern_passes_over_unfinished_parts_but_not_folders_that_were_typed(read, tmp_path):
    (unfinished := tmp_path / "_out" / "_temporary" / "0").mkdir(parents=True)
    for folder in (unfinished, tmp_path / "_out"):
        FRAME.write_parquet(folder / "part-0.parquet")
    (tmp_path / "_out" / "_committed_1").write_text("{}")
    for pattern in ("_out", "_out/**/*.parquet", "_out/**", "_out/*", "_out/_temporary/*/*"):
        assert read(f"{tmp_path}/{pattern}") == ROWS


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("_delta_log/0.json", "a Delta table.*scan_delta"),
        ("metadata/v1.metadata.json", "an Iceberg table.*scan_iceberg"),
        (".hoodie/hoodie.properties", "a Hudi table"),
    ],
)
def test_a_table_that_keeps_its_deleted_rows_is_refused_however_it_is_reached(read, tmp_path, log, message):
    for file in (tmp_path / "t" / log, part := tmp_path / "t" / "data" / "0.parquet"):
        file.parent.mkdir(parents=True)
        FRAME.write_parquet(file)
    for source in ("", "t", "t/data", "t/data/*.parquet", "**/*.parquet"):
        with pytest.raises(InputError, check=says(message)):
            read(f"{tmp_path}/{source}")
    assert read(part) == ROWS


@pytest.mark.parametrize("name", ["md:films?motherduck_token=secret", "ducklake:films.ducklake", "MD:"])
def test_the_name_of_a_service_is_not_made_a_file(geofair, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    FRAME.write_csv("r.csv")
    code, _, errors = geofair("load-ratings", name, "r.csv")
    assert code == 2 and "opens only files" in errors and "secret" not in errors
    assert [file.name for file in tmp_path.iterdir()] == ["r.csv"]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_partition_folders_give_their_column(read, tmp_path, kind):
    for (item,), part in FRAME.partition_by("item", as_dict=True, include_key=False).items():
        (tmp_path / f"item={item}").mkdir()
        getattr(part, f"write_{kind}")(tmp_path / f"item={item}" / f"0.{kind}")
    assert sorted(read(tmp_path)) == ROWS


@pytest.mark.parametrize("kind", ["csv", "parquet", "ndjson", "ipc"])
def test_a_path_is_not_a_pattern_or_sql_when_the_file_exists(read, tmp_path, kind):
    getattr(FRAME, f"write_{kind}")(tmp_path / "it's[1]")
    getattr(FRAME[0], f"write_{kind}")(tmp_path / "it's1")
    assert read(tmp_path / "it's[1]") == ROWS


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(read, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[FRAME.write_csv()], daemon=True).start()
    assert read(pipe) == ROWS


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("no/such.csv", "no file at"),
        (None, "Give one source"),
        (5, "not a source"),
        ("ftp://a:secret@b/c", "URL"),
    ],
)
def test_what_is_no_source_is_refused(read, source, message):
    with pytest.raises(InputError, check=says(message)) as refusal:
        read(source)
    assert "secret" not in str(refusal.value)


def test_a_loader_gets_rows_in_order_with_ids_in_the_stored_type(db):
    db.load_ratings(FRAME)
    source = pl.DataFrame({"item": [7, 8], "user": [1, 1], "tags": [["a", "b"], None]})
    roles = [user_role(), item_role(), Role("tags", ["tags"], complete=False)]
    with db._store.writing(), open_source(db._store, source, roles) as table:
        assert table.frame().rows() == [(1, "7", '["a","b"]'), (1, "8", None)]


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with a Linux limit")
@pytest.mark.parametrize(
    ("packed", "message"), [(False, "line of more than"), (True, "unpacks to more than")]
)
def test_a_file_past_a_limit_is_refused_under_a_cap_on_memory(tmp_path, packed, message):
    import resource

    # Each is larger than the cap. The long line is mostly a hole, which takes no room on the disk.
    with (tmp_path / "big").open("wb") as file:
        file.write(gzip.compress(b"1,2\n" * 2**22) * 80 if packed else b"x" * 2**22)
        file.truncate(None if packed else 2**31)
    done = subprocess.run(
        [sys.executable, "-m", "geofair_db", "load-ratings", tmp_path / "new.duckdb", tmp_path / "big"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "2"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and message in done.stderr
    assert not (tmp_path / "new.duckdb").exists()
