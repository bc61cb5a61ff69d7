"""A file of release 0.1.0 keeps its figures and its lists, whether it is only read or is migrated."""

import json
import lzma
import shutil
import signal
from functools import cache
from pathlib import Path

import duckdb
import polars as pl
import pytest

import geofair_db
from geofair_db.store.schema import FORMAT_VERSION
from geofair_db.store.sqltext import statements
from tests.engines.servers import DuckDB
from tests.formats.test_versions import COLUMNS
from tests.shop import contents, stock
from tests.store.processes import command


def kept(kind):
    return lzma.decompress(Path(__file__).with_name(f"release_0_1.{kind}.xz").read_bytes())


FILE, SAID = kept("duckdb"), json.loads(kept("json"))
REPAIRS = [(schema, run) for schema in SAID for run in SAID[schema]["prices"]]
CANDIDATE_COLUMNS = ["user_id", "item_id", "rank", "score"]
NEW_GROUP = pl.DataFrame({"group_name": ["east"], "country": ["JP"]})


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.duckdb").write_bytes(FILE)
    return tmp_path / "old.duckdb"


@pytest.fixture(scope="module", params=["read", "migrated"])
def path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("kept") / "kept.duckdb"
    path.write_bytes(FILE)
    for schema in SAID if request.param == "migrated" else ():
        with geofair_db.connect(path, schema=schema) as db:
            db.prune()
    yield path
    assert (path.read_bytes() == FILE) == (request.param == "read")


def version(path, schema="main"):
    with duckdb.connect(path, read_only=True) as con:
        return con.execute(f"select format_version from {schema}.geofair_settings").fetchall()[0][0]


def said(schema, view):
    then = SAID[schema]["views"][view]
    return [dict(zip(then["columns"], row, strict=True)) for row in then["rows"]]


def stored_lists(schema, run, view="top_k"):
    lists = {}
    for row in sorted((row for row in said(schema, view) if row["run"] == run), key=lambda row: row["rank"]):
        lists.setdefault(row["user_id"], []).append(row)
    return lists


@pytest.mark.parametrize("schema", SAID)
def test_every_public_view_keeps_its_figures(path, schema):
    with geofair_db.connect(path, schema=schema) as db, db._store.reading():
        for view, then in SAID[schema]["views"].items():
            columns = ", ".join(f'"{column}"' for column in then["columns"])
            now = db._store.rows(f"select {columns} from {db._store.ns}.{view} order by all")
            cells = [cell for row in json.loads(json.dumps(now, default=str)) for cell in row]
            expected = [cell for row in then["rows"] for cell in row]
            assert len(cells) == len(expected), view
            differing = [pair for pair in zip(cells, expected, strict=True) if pair[0] != pair[1]]
            assert [a for a, _ in differing] == pytest.approx([b for _, b in differing], abs=1e-12), view


@pytest.mark.parametrize("schema", SAID)
def test_a_users_query_finds_every_view_under_the_name_of_its_schema(old, schema):
    with geofair_db.connect(old, schema=schema) as db:
        for view, then in SAID[schema]["views"].items():
            assert len(db.con.sql(f"from {schema}.{view}").fetchall()) == len(then["rows"]), view


@pytest.fixture(scope="module")
def serving_of(path):
    """Return a reader of a store: an engine with its tables, its segments, and each run's prices and SQL."""

    @cache
    def read(schema):
        engine, made = DuckDB(), {}
        tables = {"countries": "item_countries", "groups": "item_labels", "segments": "segments"}
        with geofair_db.connect(path, schema=schema) as db, db._store.reading():
            for name, table in tables.items():
                engine.put(name, db.frame(f"from {db._store.ns}.geofair_{table}"))
            rows = db.frame(f"select *, model_score as score from {db._store.ns}.recommendations")
            for row in said(schema, "runs"):
                if (run := row["run"]) in SAID[schema]["prices"]:
                    engine.put(
                        candidates := f"candidates_{len(made)}",
                        rows.filter(run=row["parent_run"]).select(CANDIDATE_COLUMNS),
                    )
                    names = {"candidates": candidates} | {name: name for name in tables}
                    made[run] = db.prices(run), db.sql(run, dialect="duckdb", **names)
        return engine, dict(engine.run("select user_id, segment from segments").rows()), made

    return read


@pytest.mark.parametrize(("schema", "run"), REPAIRS)
def test_prices_old_and_new_and_sql_give_the_lists_that_were_stored(serving_of, schema, run):
    made = next(row for row in said(schema, "runs") if row["run"] == run)
    candidates = stored_lists(schema, made["parent_run"], "recommendations")
    expected = {user: [row["item_id"] for row in rows] for user, rows in stored_lists(schema, run).items()}
    engine, segments, made_now = serving_of(schema)
    new_prices, select = made_now[run]
    prices = [geofair_db.Prices.from_json(SAID[schema]["prices"][run]), new_prices]
    for serving in prices:
        for user, rows in candidates.items():
            items, scores = ([row[column] for row in rows] for column in ("item_id", "model_score"))
            segment = segments.get(user, "unassigned") if made["per_segment"] else None
            served = serving.rerank(user, items, None if None in scores else scores, segment=segment)
            assert served == expected[user]
    lists = engine.run(select).sort("rank").group_by("user_id").agg("item_id")
    assert dict(lists.rows()) == expected


def test_verbs_that_read_leave_every_byte_of_a_read_only_file(old, tmp_path):
    old.chmod(0o444)
    with geofair_db.connect(old) as db:
        db.con.execute("select distinct rank_weights from geofair_runs")
        assert db.con.fetchall() == [("log",)]
        assert db.con.sql("select count(*) from user_loss where weight = 1").fetchall()[0][0] > 1000
        added = "select count(*), median(old_rank) from changes where run = 'majority' and change = 'added'"
        summed = (
            "select round(mean_new_items * users), median_old_rank from loss_summary where run = 'majority'"
        )
        assert db.con.sql(summed).fetchall() == db.con.sql(added).fetchall() != [(0, None)]
        assert db.con.sql("select min(concentration) from item_spread where boosted").fetchall()[0][0] > 0
        assert db.measure("majority", margins=True)["exposure_margin"].min() >= 0
        assert db.gate("ranges", tolerance=0)
        assert db.rerank("plain", basis="items", dry_run=True).lists_changed
        db.export("ties", tmp_path / "lists.csv")
        db.report(out=tmp_path / "page.html", steps=2)
        db.publish(tmp_path / "copy.duckdb")
    assert old.read_bytes() == FILE
    with geofair_db.connect(tmp_path / "copy.duckdb") as copy:
        assert copy.runs().height == len(said("main", "runs"))


def test_a_borrowed_connection_is_read_without_a_trace_and_written_on_request(old):
    listing = (
        "select table_name from duckdb_tables() union all select view_name from duckdb_views() order by 1"
    )
    with duckdb.connect(old) as con:
        before, db = con.execute(listing).fetchall(), geofair_db.connect(con)
        assert db.runs().height == len(said("main", "runs"))
        assert db.con.execute(listing).fetchall() == before
        db.drop("plain")
        assert con.execute("select format_version from geofair_settings").fetchall() == [(FORMAT_VERSION,)]


def test_a_write_migrates_its_own_store_to_the_very_tables_and_views_of_a_new_one(old, db):
    with geofair_db.connect(old) as ours:
        ours.load_groups(NEW_GROUP, scheme="east")
        names = "select view_name from duckdb_views() where schema_name = 'main' and not internal"
        assert {name for (name,) in ours._store.rows(names)} == set(statements("views"))
        assert ours._store.rows(COLUMNS.replace("order by", "where schema_name = 'main' order by")) == stock(
            db
        )._store.rows(COLUMNS)
    assert (version(old), version(old, "texts")) == (FORMAT_VERSION, 1)


def test_new_tables_take_up_the_text_ids_of_an_old_store(old):
    log = pl.DataFrame({"timestamp": ["2026-03-01"], "user_id": ["x1"], "item_id": ["x2"], "rank": [1]})
    with geofair_db.connect(old, schema="texts") as db:
        db.load_log(log, run="served")
        assert db._store.rows("select user_id, item_id from texts.served_impressions") == [("x1", "x2")]


def test_a_refused_write_leaves_the_old_format_and_the_next_one_is_seen_at_once(old):
    before = contents(old)
    with geofair_db.connect(old) as db:
        with pytest.raises(geofair_db.GeofairError, match="no run"):
            db.drop("missing")
        assert db.con.sql("select count(*) from served_impressions").fetchall() == [(0,)]
    assert (version(old), contents(old)) == (1, before)
    with geofair_db.connect(old) as db:
        with pytest.raises(geofair_db.GeofairError, match="no run"):
            db.drop("missing")
        con = db.con
        db.drop("plain")
        assert con.sql("from runs where run = 'plain'").fetchall() == []


def test_a_table_of_the_users_with_one_of_our_new_names_stops_the_migration(old):
    with duckdb.connect(old) as con:
        con.execute("create table served_impressions as select 7 as theirs")
    with geofair_db.connect(old) as db:
        assert db.runs().height
        assert db.con.sql("from served_impressions").fetchall() == [(7,)]
        with pytest.raises(
            geofair_db.GeofairError, match=r'"served_impressions" that is not ours. Rename it'
        ):
            db.drop("plain")
    assert version(old) == 1


def test_a_write_that_is_killed_while_it_migrates_leaves_the_old_file_or_the_new(old, tmp_path):
    before, tried = contents(old), tmp_path / "tried.duckdb"

    def attempt(**fault):
        tried.with_suffix(".duckdb.wal").unlink(missing_ok=True)
        return command("drop", shutil.copy(old, tried), "plain", **fault)

    commit = attempt().steps.index("commit")
    after = contents(tried)
    for moment in (commit // 3, commit // 2, commit, commit + 1):
        assert attempt(kill_at=moment).code == -signal.SIGKILL
        assert (version(tried), contents(tried)) == (
            (1, before) if moment <= commit else (FORMAT_VERSION, after)
        )
        with geofair_db.connect(tried) as db:
            assert db.gate("ranges", tolerance=0)
