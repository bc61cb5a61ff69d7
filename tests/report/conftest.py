from functools import partial

import polars as pl
import pytest

import geofair_db
from tests.report import pages

# Names as people have them, which mean something to HTML, SVG or Jinja.
GROUPS = ["<b>R&D</b>", "$5 to $10_^", "日本 한국 भारत", "{{ 7 * 7 }} مصر"]
RUN = 'a "b" </svg> <i>$x$'


@pytest.fixture(scope="session")
def full_page(tmp_path_factory):
    """The sample's report, with two plain runs and three repairs."""
    with geofair_db.connect(":memory:") as db:
        pages.sample(db).rerank("model", into="by_continent", scheme="continent")
        db.rerank("model", into="a_long_name_" * 4 + "that_differs" + "_in_the_middle" * 3, scheme="country")
        db.load_candidates(pages.SAMPLE / "candidates.csv", run="second")
        db.rerank("model", into="repaired", certify=True)
        return pages.written(db, tmp_path_factory.mktemp("full"), steps=4)


@pytest.fixture(scope="session")
def odd_page(tmp_path_factory):
    """A report with segments, own targets, a very long name and the names above."""
    with geofair_db.connect(":memory:") as db:
        pages.load_countries(db)
        labels = pl.DataFrame({"item_id": range(1, 11), "group_name": (GROUPS * 3)[:10]})
        db.load_groups(labels, scheme="<u>own</u>")
        pages.load_lists(db, [[1, 2, 3, 4]] * 10, run=RUN)
        pages.load_lists(db, [[2, 3, 4]] * 10, run="long" * 40)
        db.load_segments(pl.DataFrame({"user_id": range(1, 11), "segment": ["<em>", "_"] * 5}))
        db.load_targets(
            pl.DataFrame({"group_name": GROUPS, "min_share": 0.15}), scheme="<u>own</u>", basis="<s>"
        )
        db.rerank(RUN, into="<q>after", basis="<s>")
        page = pages.written(db, tmp_path_factory.mktemp("odd"), steps=2, title="</title><b>", note="<b>note")
        page.names = GROUPS, RUN
        return page


@pytest.fixture(scope="session")
def log_page(tmp_path_factory):
    """Three days on two surfaces, under a floor of 30% and a cap of 60%."""
    with geofair_db.connect(":memory:") as db:
        pages.load_log(db)
        return pages.written(db, tmp_path_factory.mktemp("log"), basis="own")


@pytest.fixture
def report(db, tmp_path):
    return partial(pages.written, db, tmp_path)
