"""A log and the lists that make up for it meet the policy together, by a plain count."""

from datetime import datetime

import polars as pl
import pytest

from geofair_db import InputError, OutOfReachError
from tests import oracles
from tests.cases import generate, lists_of
from tests.refusals import says
from tests.solver.test_policies import load_targets, with_segments


def log(db, lists, day=1, surface="home", **options):
    rows = [(user, item, rank) for user, items in lists.items() for rank, item in enumerate(items, 1)]
    frame = pl.DataFrame(rows, ["user_id", "item_id", "rank"], orient="row")
    db.load_log(
        frame.with_columns(timestamp=datetime(2026, 3, day), surface=pl.lit(surface)),
        run="log",
        append=True,
        **options,
    )


def together(case, served, ahead, times, group, of_all=True):
    """Return a group's visibility and exposure in the served lists, followed by the others so many times."""
    lists = dict(enumerate([*served.values(), *list(ahead.values()) * times]))
    return [oracles.shares(lists, case.weights(), kind, of_all)[group] for kind in (0, 1)]


@pytest.fixture
def case():
    return generate(1, 1200, depth=100, countries=3, coproduced=0.2, unknown=0.03)


def test_floors_and_caps_are_repaid_in_each_segment_and_the_gate_goes_by_the_policy(db, case):
    part = with_segments(db, case, ["north", "south", "unassigned"])
    load_targets(db, {"GB": (0.25, 1), ("south", "US"): (0, 0.55)})
    served = lists_of(db, "plain")
    log(db, served)
    result = db.rerank(
        "plain", into="fair", basis="policy", per_segment=True, make_up="log", remaining=24_000, strict=True
    )
    ahead = lists_of(db, "fair")
    for name in ("north", "unassigned"):
        assert 0.25 - 1e-9 <= min(together(case, part(served, name), part(ahead, name), 2, "GB")) <= 0.2505
    assert 0.5495 <= max(together(case, part(served, "south"), part(ahead, "south"), 2, "US")) <= 0.55 + 1e-9
    row = result.making_up.filter(segment="north", measure="exposure").row(0, named=True)
    had = oracles.shares(part(served, "north"), case.weights(), True, True)["GB"]
    assert (row["served"], row["limit"], row["needed"]) == pytest.approx((had, 0.25, 0.25 + (0.25 - had) / 2))
    assert result.making_up["in_time"].all() and "Making up for the log" in str(result)
    assert db.gate("fair", tolerance=0) and not db.runs()["targets_changed"].any()


def test_exact_targets_are_repaid_in_both_directions(db, case):
    served = lists_of(case.load(db), "plain")
    log(db, served)
    db.rerank("plain", into="fair", scheme="country", make_up="log", remaining=36_000, strict=True)
    for group, share in oracles.representation(list(case.countries), case.weights()).items():
        assert together(case, served, lists_of(db, "fair"), 3, group, False) == pytest.approx(
            [share] * 2, abs=0.0002
        )


def test_a_surplus_never_loosens_the_policy_and_only_the_chosen_days_and_surface_count(db, case):
    load_targets(case.load(db), {"GB": (0.25, 1)})
    load_targets(db, {"GB": (0.4, 1)}, basis="lavish")
    db.rerank("plain", into="lavish", basis="lavish")
    db.rerank("plain", into="usual", basis="policy")
    log(db, lists_of(db, "plain"), day=1)
    log(db, lists_of(db, "lavish"), day=2)
    log(db, lists_of(db, "plain"), day=3, surface="mail")
    options = {"basis": "policy", "make_up": "log", "remaining": 12_000, "since": "2026-03-02"}
    assert "nothing to make up for" in str(db.rerank("plain", into="fair", surface="home", **options))
    assert lists_of(db, "fair") == lists_of(db, "usual")
    assert db.rerank("plain", dry_run=True, **options | {"since": "2026-03-03"}).making_up.height == 2


@pytest.mark.parametrize("options", [{"remaining": 500}, {"remaining": 12_000, "max_changes": 1}], ids=str)
def test_a_debt_that_cannot_be_repaid_in_time_is_named(db, case, options):
    load_targets(case.load(db), {"GB": (0.25, 1)})
    log(db, lists_of(db, "plain"))
    result = db.rerank("plain", dry_run=True, basis="policy", make_up="log", **options)
    assert not result.making_up["in_time"].any() and 'Cannot make up in time: "GB"' in str(result)
    with pytest.raises(OutOfReachError, match="Cannot make up in time"):
        db.rerank("plain", into="fair", basis="policy", make_up="log", strict=True, **options)


def test_what_makes_no_sense_is_refused(db, case):
    log(db, lists_of(case.load(db), "plain"))
    db.load_candidates(case.candidates, run="carousel", rank_weights="geometric:0.8")
    db.rerank("plain", into="fair")
    for options, cause in [
        ({"make_up": "log"}, "--remaining"),
        ({"make_up": "log", "remaining": 0}, "--remaining"),
        ({"remaining": 5}, "go with --make-up"),
        ({"make_up": "fair", "remaining": 5}, "is none"),
        ({"make_up": "log", "remaining": 5, "prices_from": "fair"}, "Leave one out"),
        ({"make_up": "log", "remaining": 5, "surface": "hmoe"}, 'no surface "hmoe"'),
        ({"make_up": "log", "remaining": 5, "run": "carousel"}, "rank weights"),
        ({"make_up": "log", "remaining": 5, "into": "log", "replace": True}, "would be lost"),
    ]:
        with pytest.raises(InputError, check=says(cause)):
            db.rerank(**{"run": "plain", "into": "x"} | options)


def test_a_period_that_has_no_impressions_yet_owes_nothing(db, case):
    log(db, lists_of(case.load(db), "plain"))
    db.rerank("plain", into="usual")
    result = db.rerank("plain", into="fair", make_up="log", remaining=1000, since="2026-04-01")
    assert lists_of(db, "fair") == lists_of(db, "usual")
    assert "no impressions" in str(result)
