"""Groups and targets of the caller's own need no countries and no database."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from tests.onecall.experiment import generate, in_pandas, shares, table_of

WORLD = generate(0)
GROUPS = table_of(WORLD.groups, "group_name")


def test_every_form_of_groups_gives_the_head_its_share_of_the_items(tmp_path):
    GROUPS.write_csv(tmp_path / "groups.csv")
    made = geofair_db.repair(WORLD.arrays(), groups=WORLD.groups)
    assert (made.scheme, made.basis) == ("groups", "items")
    assert shares(WORLD.arrays()[0][:, :10].tolist(), WORLD.groups, "head")[0] > 0.35
    assert shares(made.lists.tolist(), WORLD.groups, "head") == pytest.approx((0.2, 0.2), abs=0.002)
    with_numpy_keys = dict(zip(np.arange(120), np.array(list(WORLD.groups.values())), strict=True))
    series = pd.Series(WORLD.groups, dtype="category")
    for form in (GROUPS, in_pandas(GROUPS), tmp_path / "groups.csv", series, with_numpy_keys):
        assert np.array_equal(geofair_db.rerank(WORLD.arrays(), groups=form), made.lists)


def test_targets_are_met_and_measured_in_every_form():
    exact = pl.DataFrame({"group_name": ["head"], "share": [0.3]})
    for targets in ({"head": 0.3}, {"head": 0.3, "tail": 0.7}, exact, pd.Series({"head": 0.3})):
        lists = geofair_db.rerank(WORLD.arrays(), groups=WORLD.groups, targets=targets)
        by_loop = shares(lists.tolist(), WORLD.groups, "head")
        assert by_loop == pytest.approx((0.3, 0.3), abs=0.002)
    rows = geofair_db.measure(lists, WORLD.countries, WORLD.groups, targets)
    assert rows["scheme", "basis"].unique().rows() == [("groups", "targets")]
    head = rows.filter(group_name="head")
    assert head["disparate_exposure"].item() == pytest.approx(by_loop[1] - 0.3)


def test_targets_go_to_the_named_scheme_or_to_those_of_their_column():
    lists = geofair_db.rerank(WORLD.arrays(), WORLD.countries, targets={"Japan": 0.3}, scheme="country")
    assert shares(lists.tolist(), WORLD.countries, "JP") == pytest.approx((0.3, 0.3), abs=0.002)
    floor = pl.DataFrame({"group_name": ["rest"], "min_share": [0.5]})
    assert geofair_db.repair(WORLD.arrays(), WORLD.countries, targets=floor).scheme == "majority"

    rules = {"scheme": ["country", "groups"], "group_name": ["FR", "tail"], "min_share": [0.25, 0.7]}
    labels = {"countries": WORLD.countries, "groups": WORLD.groups, "targets": pl.DataFrame(rules)}
    lists = geofair_db.rerank(WORLD.arrays(), **labels).tolist()
    assert min(shares(lists, WORLD.countries, "FR")) >= 0.25
    assert min(shares(lists, WORLD.groups, "tail")) >= 0.7
    with pytest.raises(InputError, match='rules for scheme "groups" too'):
        geofair_db.rerank(WORLD.arrays(), **labels, scheme=["country", "continent"])


def test_groups_may_be_numbers_lists_or_missing():
    lists = np.array([[1, 2, 3, 4]])
    decades = pd.Series({1: 1990, 2: 1990, 3: 2000, 4: None})
    rows = geofair_db.measure(lists, groups=decades, targets={1990: 0.25}, k=4).filter(group_name="1990")
    assert rows["visibility", "unknown_share", "min_share"].row(0) == (0.5, 0.25, 0.25)
    genres = {1: ["war", "drama"], 2: "drama", 3: ("war",), 4: {"war"}}
    rows = geofair_db.measure(lists, groups=genres, k=4)
    assert dict(rows["group_name", "visibility"].rows()) == {"war": 2.5 / 4, "drama": 1.5 / 4}


def test_nothing_that_was_given_is_passed_over_in_silence():
    with pytest.raises(InputError, match=r"Pass countries= or groups=\."):
        geofair_db.repair(WORLD.arrays())
    with pytest.raises(InputError, match='basis="items" and targets= both'):
        geofair_db.repair(WORLD.arrays(), groups=GROUPS, targets={"head": 0.3}, basis="items")
    with pytest.raises(InputError, match=r'In targets=: .* no group "haed"'):
        geofair_db.repair(WORLD.arrays(), groups=GROUPS, targets={"haed": 0.3})
    countries = table_of({**WORLD.countries, 0: "Narnia"}, "country").with_columns(year=1999)
    candidates = WORLD.frame().with_columns(clicks=0)
    made = geofair_db.repair(candidates, countries, GROUPS, scheme="majority")
    assert made.notes == (
        'Did not use 1 column: "clicks".',
        'In countries: Did not use 1 column: "year".',
        'In countries: Not recognised: "Narnia" on 1 item.',
        'Did not use groups=, whose scheme is "groups".',
    )
    assert all(note in repr(made) for note in made.notes)
    assert made.notes[1] in geofair_db.measure(candidates, countries).in_words()
    assert geofair_db.measure(in_pandas(candidates), countries).attrs["notes"] == made.notes[:3]


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        (GROUPS.filter(group_name="head"), 'are in "head", which leaves nothing to compare'),
        (list(WORLD.groups.values()), r"groups= is \{item_id: group_name\}"),
        ({"head": [0, 5], "tail": [1, 2]}, 'item ids .* do not match .* labels has "head"'),
    ],
)
def test_groups_in_the_wrong_form_are_refused(groups, words):
    with pytest.raises(InputError, match=words):
        geofair_db.measure(WORLD.arrays(), groups=groups)


def test_a_database_with_one_scheme_and_no_countries_defaults_to_it(db):
    db.load_groups(GROUPS, scheme="popularity")
    db.load_candidates(WORLD.arrays(), run="plain")
    assert db.rerank("plain", into="fair").scheme == "popularity"
    assert db.frontier("plain", steps=1)["scheme"][0] == "popularity"
    assert not db.gate("plain", tolerance=0.01).passed
    assert geofair_db.rerank(WORLD.frame(), db).equals(db.lists("fair"))
    assert db.load_targets(pl.DataFrame({"group": ["head"], "share": [0.3]}), basis="own").targets.height == 1
    db.load_groups(GROUPS, scheme="another")
    with pytest.raises(InputError, match='Choose from "another", "popularity"'):
        db.rerank("plain", into="other", basis="items")


def test_groups_beside_a_database_keep_its_rule_for_coproductions_and_leave_it_alone(db):
    db.load_countries(pl.DataFrame({"item_id": [1, 2], "country": ["FR|US", "US"]}), coproductions="first")
    rows = geofair_db.measure(np.array([[1, 2]]), db, {1: "old"}, scheme=["country", "groups"], k=2)
    assert dict(rows["group_name", "visibility"].rows()) == dict.fromkeys(["FR", "US", "old", "rest"], 0.5)
    assert "groups" not in db.frame("from item_groups")["scheme"]


def test_finished_lists_are_measured_as_given_and_their_order_is_never_guessed(db):
    lists = geofair_db.rerank(WORLD.arrays(), groups=GROUPS)
    arrays = lists, np.take_along_axis(WORLD.scores, lists, axis=1)
    for call in (geofair_db.measure, geofair_db.rerank):
        with pytest.raises(InputError, match=r'no wider than k = 10.* order="rank".* order="score"'):
            call(arrays, groups=GROUPS)
    with pytest.raises(InputError, match="no wider than k = 10"):
        db.load_candidates(arrays, run="finished")
    by_score = np.take_along_axis(lists, np.argsort(-arrays[1], axis=1), axis=1)
    exposures = []
    for order, wanted in (("rank", lists), ("rows", lists), ("score", by_score)):
        rows = geofair_db.measure(arrays, groups=GROUPS, order=order).filter(group_name="head")
        exposures.append(rows["exposure"].item())
        assert exposures[-1] == pytest.approx(shares(wanted.tolist(), WORLD.groups, "head")[1])
    assert exposures[2] > exposures[0] + 0.01


def test_finished_lists_longer_than_k_are_not_sorted_unasked():
    lists = geofair_db.rerank(WORLD.arrays(), groups=GROUPS, k=20)
    arrays = lists, np.take_along_axis(WORLD.scores, lists, axis=1)
    with pytest.raises(InputError, match=r'rise along a row.* order="rank".* order="score"'):
        geofair_db.measure(arrays, groups=GROUPS)
    rows = geofair_db.measure(arrays, groups=GROUPS, order="rank").filter(group_name="head")
    assert rows["visibility", "exposure"].row(0) == pytest.approx(shares(lists[:, :10], WORLD.groups, "head"))

    # Candidates that were masked after their sort are in order under either reading.
    items, scores = WORLD.arrays()
    scores[:, 0] = -np.inf
    rows = geofair_db.measure((items, scores), groups=GROUPS).filter(group_name="head")
    assert rows["exposure"].item() == pytest.approx(shares(items[:, 1:11], WORLD.groups, "head")[1])
