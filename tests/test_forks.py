"""A forked worker does its work or says why it cannot. An alarm ends one that hangs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from geofair_db.verbs import VERBS

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")

# Each test runs this in a new Python, in which nothing has used Polars yet, and adds its own lines.
PARENT = '''
import json
import os
import signal
from pathlib import Path

import numpy as np
import polars as pl

import geofair_db
from geofair_db import forks
from geofair_db.engines import spark

for name in geofair_db.__all__:
    getattr(geofair_db, name)

COUNTRIES = "data/sample/countries.csv"
CANDIDATES = "data/sample/candidates.csv"


def in_worker(name, work):
    """Print what the work returns in a forked process, or its error."""
    worker = os.fork()
    if worker == 0:
        signal.alarm(60)  # The system ends the process, whatever it is waiting for.
        try:
            outcome = work()
        except Exception as error:
            outcome = repr(error)
        print(json.dumps([name, outcome]), flush=True)
        os._exit(0)
    assert os.waitpid(worker, 0)[1] == 0, f"{name} hung or crashed"


def slots():
    return geofair_db.rerank(CANDIDATES, COUNTRIES, k=2).height
'''
REFUSAL = "GeofairError('This process was forked after its parent had used Polars"


def outcomes(lines):
    """Return what each worker printed, by its name."""
    ended = subprocess.run(
        [sys.executable, "-c", PARENT + lines],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert ended.returncode == 0, ended.stderr
    return dict(map(json.loads, ended.stdout.splitlines()))


def is_refusal(outcome):
    return str(outcome).startswith(REFUSAL) and "spawn" in outcome


def test_after_a_rerank_every_entry_names_spawn_and_saved_prices_still_serve():
    found = outcomes("""
db = geofair_db.connect(":memory:")
db.load_countries(COUNTRIES)
db.load_candidates(CANDIDATES, run="plain")
db.rerank("plain", into="fair")
compared = db.compare("plain", "fair")
steps = db.frontier("plain", steps=1)
saved = db.prices("fair").to_json()
items, scores = np.arange(1, 41), np.linspace(5, 4, 40)

for verb in [*geofair_db.verbs.VERBS, "lists", "frame"]:
    in_worker(f"db.{verb}", lambda: getattr(db, verb)("plain"))
for name in geofair_db.__all__:
    if name.islower() and name not in ("connect", "to_latex", "to_svg"):
        in_worker(name, lambda: getattr(geofair_db, name)(CANDIDATES, COUNTRIES))
in_worker("to_latex", lambda: geofair_db.to_latex(compared))
in_worker("to_svg", lambda: geofair_db.to_svg(steps))
in_worker("spark.measure", lambda: spark.measure(None, db))
in_worker("spark.rerank", lambda: spark.rerank(None, db))


def served():
    return [int(item) for item in geofair_db.Prices.from_json(saved).rerank(7, items, scores)]


in_worker("served by a worker", served)
print(json.dumps(["served by the parent", served()]))
print(json.dumps(["the parent goes on", db.lists("fair").height]))
""")
    served = found.pop("served by the parent")
    assert found.pop("served by a worker") == served and len(served) == 10
    assert found.pop("the parent goes on") > 0
    assert {"rerank", "repair", "measure", *(f"db.{verb}" for verb in VERBS)} <= set(found)
    assert {name: outcome for name, outcome in found.items() if not is_refusal(outcome)} == {}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists Polars' threads")
def test_a_worker_reranks_until_the_parent_uses_polars_itself():
    found = outcomes("""
in_worker("after the imports", slots)
users = pl.read_csv(CANDIDATES)["user_id"].n_unique()
in_worker("after Polars", slots)
print(json.dumps(["users", users]))
""")
    assert found["after the imports"] == 2 * found["users"]
    assert is_refusal(found["after Polars"])


def test_where_threads_have_no_list_our_own_work_counts():
    found = outcomes("""
forks.THREADS = Path("no such folder")
in_worker("before", slots)
print(json.dumps(["parent", slots()]), flush=True)
in_worker("after", slots)
""")
    assert found["before"] == found["parent"] > 0
    assert is_refusal(found["after"])
