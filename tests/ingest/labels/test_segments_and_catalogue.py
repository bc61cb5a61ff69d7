import polars as pl
import pytest

from geofair_db import InputError
from geofair_db.limits import MAX_SEGMENTS
from tests.ingest.labels.looking import memberships, representation, show
from tests.refusals import says


def japan_by_segment(db, basis="items"):
    query = (
        "select segment, min_share from targets where group_name = 'JP' and scheme = 'country' and basis = ?"
    )
    return dict(db._store.rows(query, [basis]))


def test_segments_stay_text_and_users_without_one_are_counted(films, csv):
    show(films, {user: [1, 2] for user in range(1, 7)})
    loaded = films.load_segments(
        csv("user_id,market", "1,NA", "2,NO", "3,007", "4,", "5,Unassigned", "1,NA", "1,na")
    )
    assert films._store.rows("select * from geofair_segments") == [(1, "NA"), (2, "NO"), (3, "007")]
    assert "with no segment: 3 of 6" in str(loaded)
    named = films._store.rows("select distinct segment from disparity_by_segment order by 1")
    assert named == [("007",), ("NA",), ("NO",), ("unassigned",)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["1,FR", "2,FR", "1,DE"], 'user "1", in "DE" and "FR"'),
        (["1,", "2,N/A"], "No user has a segment"),
        (["u1,FR", "u2,DE"], "--allow-mismatch"),
        ([f"{user},s{user}" for user in range(MAX_SEGMENTS + 1)], "1,001 segments"),
    ],
)
def test_bad_segments_are_refused(films, csv, rows, message):
    show(films, {1: [1, 2], 2: [1, 2]})
    with pytest.raises(InputError, check=says(message)):
        films.load_segments(csv("user_id,segment", *rows))
    assert films._store.rows("select * from geofair_segments") == []


@pytest.mark.parametrize("rule_first", [True, False])
@pytest.mark.parametrize("rule", ["targets", "catalogue"])
def test_a_segment_that_no_user_has_is_refused_in_either_order(films, csv, rule, rule_first):
    def load_rule(**options):
        if rule == "catalogue":
            return films.load_catalogue(csv("item_id,segment", "1,France"), **options)
        source = csv("group,min,segment", "Asia,0.1,France")
        return films.load_targets(source, scheme="continent", basis="own", **options)

    def load_users(**options):
        return films.load_segments(csv("user_id,segment", "1,FR"), **options)

    first, second = (load_rule, load_users) if rule_first else (load_users, load_rule)
    assert ("no user has" in str(first())) == rule_first
    with pytest.raises(InputError, match=r'no user has: "France"\. The users. segments are "FR"'):
        second()
    assert 'no user has: "France"' in str(second(allow_empty_segments=True))


def test_a_catalogue_moves_the_basis_items_and_the_majority(films, csv):
    loaded = films.load_catalogue(csv("id,title,country", "1,A,US", "4,B,DE", "5,C,JP", "5,C,JP", "9,D,"))
    assert "1 row with a repeated item" in str(loaded)
    assert (loaded.items, loaded.labelled, loaded.segments) == (4, 3, ())
    assert representation(films, "majority") == pytest.approx(
        {"JP": (1 + 1 / 3) / 3, "rest": (1 + 2 / 3) / 3}
    )
    assert memberships(films, "country").items() >= {(2, "US"): 1, (9, "unknown"): 1}.items()


def test_each_segment_has_its_own_rows_and_those_for_all(films, csv):
    films.load_segments(csv("user_id,segment", "1,FR", "2,JP"))
    films.load_catalogue(csv("item_id,segment", "1,", "5,JP", "1,JP", "2,unassigned", "5,unassigned"))
    assert japan_by_segment(films) == {None: 1 / 3, "FR": 0, "JP": 1 / 2, "unassigned": 1 / 3}
    with pytest.raises(InputError, match="replace=True"):
        films.load_catalogue(csv("item_id", "1"))
    films.load_catalogue(csv("item_id,segment", "5,JP", "1,FR"), replace=True)
    assert japan_by_segment(films) == {None: 1 / 2, "FR": 0, "JP": 1, "unassigned": 1 / 2}


def test_each_segment_has_its_own_users_ratings(films, csv):
    films.load_segments(csv("user_id,segment", "1,FR", "2,JP"))
    ratings = pl.DataFrame({"user_id": [1, 1, 2, 2, 2], "item_id": [1, 2, 4, 5, 6]})
    films.load_ratings(ratings)
    expected = {None: (1 / 3 + 1) / 4, "FR": 0, "JP": (1 / 3 + 1) / 2}
    assert japan_by_segment(films, "ratings") == pytest.approx(expected)


def test_a_catalogue_with_other_ids_is_refused_in_either_order(films, csv):
    catalogue = csv("item_id", "tt1", "tt2")
    with pytest.raises(InputError, match=r'None is in both.*"tt1"'):
        films.load_catalogue(catalogue)
    films.load_catalogue(catalogue, allow_mismatch=True)
    with pytest.raises(InputError, match=r'None is in both.*"tt1"'):
        films.load_countries(csv("item_id,country", "1,US"), replace=True)


def test_the_first_catalogue_keeps_the_figures_measured_without_it(films, csv):
    show(films, {1: [1, 5]})
    films.load_catalogue(csv("item_id", "1", "2"))
    query = "select min_share from {} where scheme = 'majority' and group_name = 'US'"
    assert films._store.rows(query.format("disparity")) == [(1,)]
    assert films._store.rows(query.format("disparity_history")) == [(2.5 / 5,)]


def test_the_commands_load_a_policy(geofair, csv, tmp_path):
    path = tmp_path / "films.duckdb"
    steps = [
        ("load-countries", csv("film,made_in", "1,FR", "2,US"), "--item", "film", "--country", "2"),
        ("load-groups", csv("bloc,country", "EU,FR"), "--scheme", "eu", "--group", "bloc"),
        ("load-segments", csv("user_id,shop", "1,FR"), "--segment", "shop"),
        ("load-catalogue", csv("item_id,segment", "1,FR", "2,")),
        (
            "load-targets",
            csv("group,quota", "EU,30%"),
            "--scheme",
            "eu",
            "--basis",
            "q",
            "--min-share",
            "quota",
        ),
    ]
    results = [geofair(verb, path, *arguments) for verb, *arguments in steps]
    assert [(code, errors) for code, _, errors in results] == [(0, "")] * 5
    assert results[-1][1].splitlines()[-2].split() == ["(all)", "EU", "0.3000", "1.0000"]
