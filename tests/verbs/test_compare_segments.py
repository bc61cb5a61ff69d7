"""`compare` says which segments of users pay for a repair."""

import polars as pl
import pytest
import scipy.stats

import geofair_db
from tests.cases import lists_of
from tests.onecall.experiment import change_of, generate, ndcg_by_user, ratings_of, table_of

WORLD = generate(7)
# Every ninth user has no test rating, and the last ten have no segment.
SEGMENTS = {user: "untested" if user % 9 == 0 else ["even", "odd"][user % 2] for user in range(70)}


@pytest.fixture(scope="module")
def db():
    with geofair_db.connect(":memory:") as db:
        db.load_groups(table_of(WORLD.groups, "group_name"), scheme="groups")
        db.load_segments(table_of(SEGMENTS, "segment", "user_id"))
        db.load_ratings(ratings_of(WORLD.test), part="test")
        db.load_candidates(WORLD.arrays(), run="plain")
        db.rerank("plain", into="fair", per_segment=True)
        yield db


def test_each_segment_has_the_accuracy_and_the_test_of_its_own_users(db):
    rows = db.compare("plain", "fair", per_segment=True)
    ndcg = rows.filter(metric="segment_ndcg")
    by_run = [
        ndcg_by_user([lists[user] for user in range(80)], WORLD.test)
        for lists in (lists_of(db, "plain"), lists_of(db, "fair"))
    ]
    p_values = {}
    for segment in ("even", "odd", "unassigned"):
        before, after = (
            {user: value for user, value in run.items() if SEGMENTS.get(user, "unassigned") == segment}
            for run in by_run
        )
        base, fair = ndcg.filter(segment=segment).to_dicts()
        found = base["value"], fair["value"], fair["low"], fair["high"], fair["users"]
        assert found == pytest.approx(change_of(before, after))
        assert fair["change"] == pytest.approx(fair["value"] - base["value"])
        p_values[segment] = scipy.stats.ttest_rel([*after.values()], [*before.values()]).pvalue
        assert fair["p_value"] == pytest.approx(p_values[segment])
        assert f"{segment} & fair & ${len(after)}$ & ${fair['value']:.4f}$" in geofair_db.to_latex(rows)
        assert f"{fair['low']:.4f}" in rows.in_words().partition("by segment")[2]
    # Holm's correction multiplies the smallest of the three by three.
    assert ndcg["p_holm"].min() == pytest.approx(min(1, 3 * min(p_values.values())))
    assert ndcg.filter(segment="untested")["value", "note"].unique().rows() == [
        (None, "withheld: nothing to measure it on")
    ]
    assert rows.filter(segment="odd")["metric"].n_unique() == 5


def test_the_rows_about_all_users_stay_as_they_are(db):
    pooled = db.compare("plain", "fair")
    assert "segment" not in pooled
    rows = db.compare("plain", "fair", per_segment=True)
    assert rows.filter(pl.col("metric").is_in(pooled["metric"].implode())).drop("segment").equals(pooled)
