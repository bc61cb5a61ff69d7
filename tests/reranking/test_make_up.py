"""A log and the lists that make up for it meet the policy together, by a plain count."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

from geofair_db import InputError, OutOfReachError
from geofair_db.store import runs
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
    unbraked = {"make_up": "log", "remaining": 24_000, "max_shift": 1}
    result = db.rerank("plain", into="fair", basis="policy", per_segment=True, strict=True, **unbraked)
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
    db.rerank(
        "plain", into="fair", scheme="country", make_up="log", remaining=36_000, max_shift=1, strict=True
    )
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
        ({"max_shift": 0.2}, "go with --make-up"),
        ({"make_up": "log", "remaining": 5, "max_shift": 10}, "--max-shift must be a share"),
        ({"make_up": "log", "remaining": 5, "max_shift": float("nan")}, "--max-shift must be a share"),
        ({"make_up": "fair", "remaining": 5}, "is not a log"),
        ({"make_up": "log", "remaining": 5, "prices_from": "fair"}, "Leave one out"),
        ({"make_up": "log", "remaining": 5, "surface": "hmoe"}, 'no surface "hmoe"'),
        ({"make_up": "log", "remaining": 5, "run": "carousel"}, "rank weights"),
        ({"make_up": "log", "remaining": 5, "into": "log", "replace": True}, "would be lost"),
    ]:
        with pytest.raises(InputError, check=says(cause)):
            db.rerank(**{"run": "plain", "into": "x"} | options)


@pytest.mark.parametrize(
    ("today", "refusal"),
    [
        (8, "after tomorrow"),
        (9, None),
        (10, None),
        (11, None),
        (12, "no impressions since 2026-03-10.*pipeline"),
    ],
)
def test_a_period_may_be_empty_only_around_its_first_day(db, case, monkeypatch, today, refusal):
    log(db, lists_of(case.load(db), "plain"))
    monkeypatch.setattr(runs, "now", lambda: datetime(2026, 3, today, 23, 59))
    options = {"into": "fair", "make_up": "log", "remaining": 1000, "since": "2026-03-10", "strict": True}
    if refusal:
        with pytest.raises(InputError, check=says(refusal)):
            db.rerank("plain", **options)
        return
    db.rerank("plain", into="usual")
    words = str(db.rerank("plain", **options))
    assert lists_of(db, "fair") == lists_of(db, "usual")
    assert "has no impressions" in words and "within every limit" not in words


def shares_of(db, case, run, group, of_all=True):
    return [oracles.shares(lists_of(db, run), case.weights(), measure, of_all)[group] for measure in (0, 1)]


@pytest.mark.parametrize(
    ("brake", "shifted"), [({}, 0.35), ({"max_shift": 0.03}, 0.28), ({"max_shift": 0}, 0.25)]
)
def test_a_floor_moves_by_at_most_max_shift_and_the_debt_that_remains_is_given(db, case, brake, shifted):
    load_targets(case.load(db), {"GB": (0.25, 1)})
    served = lists_of(db, "plain")
    log(db, served)
    options = {"basis": "policy", "make_up": "log", "remaining": 1200, **brake}
    result = db.rerank("plain", into="fair", **options)
    assert shifted - 1e-9 <= min(shares_of(db, case, "fair", "GB")) <= shifted + 0.001
    # 12,000 impressions were served and 1,200 remain: ten parts of the log to one of the new lists.
    ends = together(case, lists_of(db, "fair"), served, 10, "GB")
    debts = result.making_up.sort("measure", descending=True)
    assert debts["limit", "shifted_limit"].rows() == [pytest.approx((0.25, shifted))] * 2
    assert debts["final_share"].to_list() == pytest.approx(ends)
    assert debts["debt_left"].to_list() == pytest.approx([0.25 - end for end in ends])
    assert (
        f"for a shifted limit of {shifted:.4f}. The period will end at {ends[0]:.4f}, "
        f"which is {0.25 - ends[0]:.4f} under the policy's limit of 0.2500."
    ) in str(result)
    with pytest.raises(OutOfReachError, match="The period will end at"):
        db.rerank("plain", dry_run=True, strict=True, **options)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tolerance", [0, 0.01])
def test_lists_that_make_up_stay_within_their_bands(db, seed, tolerance):
    case = generate(seed, 300, depth=100, countries=3, coproduced=0.2, unknown=0.03)
    case.load(db)
    plain = {group: shares_of(db, case, "plain", group) for group in ("US", "GB")}
    width = np.random.default_rng(seed).uniform(0.01, 0.05)
    floor, cap = max(plain["GB"]) + 0.03, min(plain["US"]) - 0.03
    bands = {"GB": (floor, floor + width), "US": (cap - width, cap)}
    load_targets(db, bands)
    log(db, lists_of(db, "plain"))
    db.rerank(
        "plain", into="fair", basis="policy", tolerance=tolerance, make_up="log", remaining=99, max_shift=1
    )
    for group, far_end in (("GB", floor + width), ("US", cap - width)):
        low, high = bands[group]
        for share in shares_of(db, case, "fair", group):
            assert low - tolerance <= share <= high + tolerance
            assert share == pytest.approx(far_end, abs=0.002 + tolerance)


def test_exact_targets_move_by_at_most_max_shift_and_still_add_up(db, case):
    log(db, lists_of(case.load(db), "plain"))
    result = db.rerank("plain", into="fair", scheme="country", make_up="log", remaining=100, max_shift=0.05)
    assert set(result.outcomes["status"]) == {"met", "held"} and not result.making_up["in_time"].any()
    targets = oracles.representation(list(case.countries), case.weights())
    moved = np.array(
        [np.subtract(shares_of(db, case, "fair", each, False), targets[each]) for each in targets]
    )
    assert np.abs(moved).max(axis=0) == pytest.approx([0.05, 0.05], abs=0.0002)


def test_a_miss_names_the_shifted_limit_that_was_missed(db, case):
    load_targets(case.load(db), {"GB": (0.25, 1)})
    log(db, lists_of(db, "plain"))
    result = db.rerank("plain", dry_run=True, basis="policy", make_up="log", remaining=100, max_changes=1)
    assert "make-up shifted the limit to 0.35 in visibility and 0.35 in exposure, and " in str(result)


def test_impressions_without_a_segment_are_refused_unless_such_users_have_lists(db, case):
    with_segments(db, case, ["north", "south"])
    load_targets(db, {"GB": (0.25, 1)})
    log(db, {user + 10**6: items for user, items in lists_of(db, "plain").items()}, allow_mismatch=True)
    with pytest.raises(InputError, check=says("impressions with no segment")):
        db.rerank("plain", dry_run=True, basis="policy", per_segment=True, make_up="log", remaining=1000)


def test_a_segment_without_impressions_is_named_and_does_not_read_as_within_its_limits(db, case, monkeypatch):
    part = with_segments(db, case, ["north", "south"])
    load_targets(db, {"GB": (0.25, 1)})
    options = {"basis": "policy", "per_segment": True}
    db.rerank("plain", into="usual", **options)
    log(db, part(lists_of(db, "usual"), "north"))
    options |= {"dry_run": True, "make_up": "log", "remaining": 1000}
    words = str(db.rerank("plain", **options))
    assert 'Not checked, and not made up for: the rules for "GB" in "south"' in words
    assert "nothing to make up for" not in words
    with pytest.raises(OutOfReachError, match="Not checked"):
        db.rerank("plain", strict=True, **options)
    monkeypatch.setattr(runs, "now", lambda: datetime(2026, 3, 1, 6))
    assert "Not checked" in str(db.rerank("plain", strict=True, since="2026-03-01", **options))


def test_a_log_whose_items_lack_labels_shifts_nothing_and_says_so(db, case):
    load_targets(case.load(db), {"GB": (0.25, 1)})
    db.rerank("plain", into="usual", basis="policy")
    strangers = {
        user: [item + 10**6 for item in items[:8]] + items[8:]
        for user, items in lists_of(db, "plain").items()
    }
    log(db, strangers, allow_mismatch=True)
    options = {"basis": "policy", "make_up": "log", "remaining": 1000}
    words = str(db.rerank("plain", into="fair", **options))
    assert "too many slots have no label" in words and "nothing to make up for" not in words
    assert lists_of(db, "fair") == lists_of(db, "usual")
    assert db.rerank("plain", dry_run=True, allow_unlabelled=True, **options).making_up.height == 2


def test_missing_days_and_rules_that_the_repair_leaves_out_are_named(db, case, monkeypatch):
    load_targets(case.load(db), {"GB": (0.25, 1)})
    db.rerank("plain", into="usual", basis="policy")
    for day in (2, 5):
        log(db, lists_of(db, "usual"), day=day)
    options = {"dry_run": True, "basis": "policy", "make_up": "log", "remaining": 1000, "since": "2026-03-01"}
    monkeypatch.setattr(runs, "now", lambda: datetime(2026, 3, 9))
    assert db.rerank("plain", **options).making_up_notes == (
        'Log "log" has 24,000 impressions on 2 of the 5 days of the period 2026-03-01 to 2026-03-05.',
        "The log lacks 3 days (2026-03-01, 2026-03-03 to 2026-03-04).",
        "The log ends on 2026-03-05, and lacks the 3 days from then until today.",
        "On the days that it has, the log is within every limit: nothing to make up for.",
    )
    monkeypatch.setattr(runs, "now", lambda: datetime(2026, 3, 6))
    options["since"] = "2026-03-05"
    assert db.rerank("plain", **options).making_up_notes[1:] == (
        "The log is within every limit: nothing to make up for.",
    )

    rules = {"scheme": ["country", "continent"], "group_name": ["GB", "Europe"], "min_share": [0.25, 0.9]}
    db.load_targets(pl.DataFrame(rules), basis="wider")
    words = str(db.rerank("plain", **options | {"basis": "wider", "scheme": "country"}))
    assert "covers 1 of the 2 rules" in words and "nothing to make up for" not in words
