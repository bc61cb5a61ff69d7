"""kill -9 and a full disk leave the old state or the new one. GEOFAIR_FAULTS=all tries far more moments."""

import os
import shutil
import signal

import polars as pl
import pytest

import geofair_db
from geofair_db.files import scratch_folder
from geofair_db.verbs import VERBS
from tests.shop import contents, larger, listing
from tests.store.processes import command, python

EVERY_MOMENT = os.environ.get("GEOFAIR_FAULTS") == "all"
JOBS = {
    "first load": "load-candidates new.duckdb texts.parquet --run first",
    "load-countries": "load-countries DB countries.parquet --coproductions first --replace",
    "load-ratings": "load-ratings DB ratings.parquet --replace",
    "load-candidates": "load-candidates DB texts.parquet --run plain --replace --allow-mismatch",
    "load-log": "load-log DB log.parquet --run served --append",
    "load-groups": "load-groups DB groups.parquet --scheme blocs",
    "load-targets": "load-targets DB targets.parquet --scheme majority --basis law",
    "load-segments": "load-segments DB segments.parquet",
    "load-catalogue": "load-catalogue DB catalogue.parquet",
    "split": "split DB",
    "recommend": "recommend DB mostpop --quiet",
    "rerank": "rerank DB plain --into old --replace",
    "drop": "drop DB plain",
    "prune": "prune DB --keep 1",
    "publish": "publish DB copy.duckdb --replace",
    "export": "export DB plain top.csv --replace",
}
READERS = {"measure", "frontier", "prices", "runs", "gate", "sql", "report", "compare"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("original"), larger()
    with geofair_db.connect(folder / "shop.duckdb") as db:
        db.load_countries(data["countries"])
        db.publish(folder / "copy.duckdb")
        db.load_ratings(data["ratings"].head(400))
        db.load_candidates(data["candidates"], run="plain")
        db.rerank("plain", into="old", scheme="continent")
        db.export("old", folder / "top.csv")
    data["texts"] = data["candidates"].with_columns(
        user_id=pl.format("u{}", "user_id")
    )  # These widen the ids.
    data["log"] = data["candidates"].with_columns(timestamp=1.7e9, rank=1)
    data["groups"] = pl.DataFrame({"group_name": ["west"], "country": ["FR"]})
    data["targets"] = pl.DataFrame({"group_name": ["rest"], "min_share": [0.3]})
    data["catalogue"] = data["countries"].select("item_id").head(36)
    for name, frame in data.items():
        frame.write_parquet(folder / f"{name}.parquet")
    return folder


def state(folder):
    return [contents(folder / f"{name}.duckdb") for name in ("shop", "new", "copy")], (
        folder / "top.csv"
    ).read_text()


def test_every_verb_that_writes_is_tried():
    assert {verb.replace("_", "-") for verb in VERBS} - READERS <= set(JOBS)


@pytest.mark.parametrize("job", JOBS)
def test_a_crash_or_a_full_disk_leaves_the_old_state_or_the_new(job, original, tmp_path, monkeypatch):
    folder = tmp_path / "shop"

    def attempt(**fault):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(original, folder)
        monkeypatch.chdir(folder)
        return command(*JOBS[job].replace("DB", "shop.duckdb").split(), **fault), state(folder)

    old = state(original)
    whole, new = attempt()
    assert (whole.code, whole.errors) == (0, "")
    assert new != old

    # Just before and just after the step that makes the change visible.
    decisive = "os.rename" if "os.rename" in whole.steps else "commit"
    moments = [whole.steps.index(decisive) + after for after in (0, 1)]
    if EVERY_MOMENT:
        moments += range(0, len(whole.steps), 1 + len(whole.steps) // 20)
    for moment in moments:
        ended, left = attempt(kill_at=moment)
        assert ended.code == -signal.SIGKILL
        assert left in (old, new)

    codes = set()
    for limit in [int(50 * 1.7**n) for n in range(22)] if EVERY_MOMENT else [50, 300_000]:
        ended, left = attempt(file_limit=limit)
        codes.add(ended.code)
        written = ended.code == 0 or "could not shrink the file. It is not damaged" in ended.errors
        assert left == (new if written else old), ended.errors
        assert ended.code in (0, 2)
        assert "Unexpected" not in ended.errors
        assert not list(folder.glob(".geofair-*"))
        if EVERY_MOMENT or limit > 50:
            assert attempt(file_limit=limit, die_at_limit=True)[1] in (old, new)
    assert 2 in codes


def test_the_next_write_clears_what_a_killed_one_left_and_nothing_else(original, tmp_path):
    load = ("load-countries", tmp_path / "new.duckdb", original / "countries.parquet")
    (theirs := tmp_path / ".geofair-notes").mkdir()
    with scratch_folder(tmp_path) as in_use:
        assert command(*load, kill_at=3).code == -signal.SIGKILL
        assert len(listing(tmp_path)) == 3
        assert command(*load).code == 0
        assert set(tmp_path.iterdir()) == {theirs, in_use, tmp_path / "new.duckdb"}


def test_a_commit_that_reached_only_the_log_counts_as_done(original, tmp_path):
    path = shutil.copy(original / "shop.duckdb", tmp_path)
    script = f"""
import resource, geofair_db
with geofair_db.connect({path!r}) as db:
    db.drop("old")
    db._store.execute("set wal_autocheckpoint = '1KB'; set auto_checkpoint_skip_wal_threshold = 1000000000")
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
    db.drop("plain")
    assert db.runs().is_empty()
"""
    assert python(script).returncode == 0
    assert (tmp_path / "shop.duckdb.wal").exists()
