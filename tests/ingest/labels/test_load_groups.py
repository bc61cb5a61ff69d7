from pathlib import Path

import polars as pl
import pytest

from geofair_db import InputError
from geofair_db.limits import MAX_GROUPS
from tests.ingest.labels.looking import memberships, representation, show
from tests.refusals import says

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize(
    ("rule", "shares"),
    [
        # Film 3 is FR|US, and film 4 is DE|FR|JP.
        ("split", {"EU": (1 / 2 + 2 / 3) / 5, "rest": (3 + 1 / 2 + 1 / 3) / 5}),
        ("first", {"EU": 2 / 5, "rest": 3 / 5}),
        ("whole", {"EU": 2 / 5, "rest": 3 / 5}),
    ],
)
def test_each_rule_for_coproductions(films, rule, shares):
    films.load_groups(EXAMPLES / "eu.csv", scheme="eu", coproductions=rule)
    assert representation(films, "eu") == pytest.approx(shares)
    assert memberships(films, "eu")[6, "unknown"] == 1


def test_whole_shares_may_add_up_past_one(films, csv):
    blocs = csv("group_name,country", "West,US", "Europe,France|Germany", "Asia,JP", "Africa,NG")
    films.load_groups(blocs, scheme="blocs", coproductions="whole")
    assert representation(films, "blocs") == {"West": 3 / 5, "Europe": 2 / 5, "Asia": 2 / 5, "Africa": 0}


def test_a_scheme_follows_the_rule_of_the_countries_whichever_is_loaded_first(db):
    db.load_groups(EXAMPLES / "eu.csv", scheme="eu")
    db.load_countries(pl.DataFrame({"item_id": [1], "country": ["US|FR"]}), coproductions="first")
    assert memberships(db, "eu") == {(1, "rest"): 1}


def test_the_examples_list_the_members(db):
    for scheme in ("eu", "eea"):
        db.load_groups(EXAMPLES / f"{scheme}.csv", scheme=scheme)
    members = dict(db._store.rows("select scheme, list(country) from geofair_country_groups group by scheme"))
    assert len(members["eu"]) == 27
    assert "CY" in members["eu"]
    assert set(members["eea"]) ^ set(members["eu"]) == {"IS", "LI", "NO"}


def test_labels_by_item(films, csv):
    lines = ["item_id,language", "1,en", "2,en|fr|en", "3,", "4,NA", "2,\"['ja']\"", "5,Unknown"]
    films.load_groups(csv(*lines), scheme="language")
    thirds = {(2, "en"): 1 / 3, (2, "fr"): 1 / 3, (2, "ja"): 1 / 3}
    others = {(1, "en"): 1, (3, "unknown"): 1, (4, "NA"): 1, (5, "unknown"): 1, (6, "rest"): 1}
    assert memberships(films, "language") == thirds | others


def test_a_label_that_is_never_first_still_has_its_row(films, csv):
    films.load_groups(csv("item_id,label", "1,x|y"), scheme="own", coproductions="first")
    assert representation(films, "own") == {"x": 1 / 6, "y": 0, "rest": 5 / 6}


def test_slips_in_a_name_do_not_split_a_group(films, csv):
    lines = ["group,country", "old world,JP", "Old World,FR", "Old  World.,DE", "Old World,IT", "REST,US"]
    assert 'as "Old World". Spellings merged in this way: 2' in str(
        films.load_groups(csv(*lines), scheme="own")
    )
    assert representation(films, "own") == {"Old World": 2.5 / 5, "rest": 2.5 / 5}


def test_a_comma_in_a_label_is_text_unless_it_looks_like_a_list(films, csv):
    films.load_groups(csv("item_id,label", '1,"Pixar, Inc."'), scheme="studio")
    assert memberships(films, "studio")[1, "Pixar, Inc."] == 1
    genres = csv("item_id,label", '1,"Drama, Comedy"', "2,Drama")
    with pytest.raises(InputError, match='label_separator=","'):
        films.load_groups(genres, scheme="genre")
    films.load_groups(genres, scheme="genre", label_separator=",")
    assert memberships(films, "genre")[1, "Comedy"] == 0.5


@pytest.mark.parametrize(
    ("lines", "member"), [(["EU,FR", "EU,DE"], 3), (["FR,EU", "DE,EU"], 3), (["1,EU", "2,FR"], 1)]
)
def test_without_a_header_the_cells_tell_the_columns_apart(films, csv, lines, member):
    films.load_groups(csv(*lines), scheme="own", header=False)
    assert (member, "EU") in memberships(films, "own")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["group,country", "A,Germany", "B,West Germany"], 'DE is in both "A" and "B"'),
        (["group,country", "A,Narnia"], '"Narnia" is not a country'),
        (["group,country", "A,", "A,FR"], "has no country"),
        (["group,country", "A,Kenya", "A,NA"], "NA, in 1 row, was read as empty"),
        (["group,country", ",FR", "A,DE"], '"FR" has no group'),
        (["group,country", "Unknown,FR"], "reserved for items with no country"),
        (["group,country,item_id", "A,FR,1"], "both a country and an item"),
        (["group,colour", "A,red"], "no country or item"),
        (["item_id,group", "1,", "2,N/A"], "No item has a label"),
        (["item_id,group", "101,A", "102,A"], 'None is in both.*"101"'),
        (["item_id,group", "1,A", "2,A", "3,A", "04,A"], 'would match if spelled alike.*"04"'),
        (["item_id,group", *(f"1,g{number}" for number in range(MAX_GROUPS + 1))], "1,001 groups"),
    ],
)
def test_bad_groups_are_refused(unchanged, csv, lines, message):
    with pytest.raises(InputError, check=says(message)):
        unchanged.load_groups(csv(*lines), scheme="own")
    assert memberships(unchanged, "own") == {}


@pytest.mark.parametrize("scheme", ["majority", "Continent", "country", " "])
def test_built_in_scheme_names_are_reserved(unchanged, scheme):
    with pytest.raises(InputError, match=r"is built in|needs a name"):
        unchanged.load_groups(EXAMPLES / "eu.csv", scheme=scheme)


def test_a_new_scheme_appears_in_the_disparity_of_old_runs(films):
    show(films, {1: [3, 1], 2: [4, 5]})
    films.load_groups(EXAMPLES / "eu.csv", scheme='it\'s "eu"', coproductions="whole")
    query = "select visibility, coproductions from disparity where group_name = 'EU' and scheme = ?"
    assert films._store.rows(query, ['it\'s "eu"']) == [(2 / 4, "whole")]


def test_replacing_leaves_nothing_of_the_old_scheme_and_all_of_the_others(films, csv):
    for scheme in ("own", "other"):
        films.load_groups(EXAMPLES / "eu.csv", scheme=scheme)
    labels = csv("item_id,group", "1,indie")
    with pytest.raises(InputError, match="replace=True"):
        films.load_groups(labels, scheme="own")
    films.load_groups(labels, scheme="own", replace=True)
    assert representation(films, "own") == {"indie": 1 / 6, "rest": 5 / 6}
    assert set(representation(films, "other")) == {"EU", "rest"}


def test_replacing_cannot_orphan_targets(films, csv):
    films.load_groups(EXAMPLES / "eu.csv", scheme="own")
    films.load_targets(csv("group,min", "EU,0.3"), scheme="own", basis="quota")
    films.load_targets(csv("group,max", "rest,0.9"), scheme="own", basis="ceiling")
    with pytest.raises(InputError, match=r'"quota".*"EU".*drop_targets=True'):
        films.load_groups(EXAMPLES / "eea.csv", scheme="own", replace=True)
    loaded = films.load_groups(EXAMPLES / "eea.csv", scheme="own", replace=True, drop_targets=True)
    assert 'Deleted the targets "quota"' in str(loaded)
    assert films._store.rows("select basis from geofair_own_targets") == [("ceiling",)]
    assert set(representation(films, "own")) == {"EEA", "rest"}


def test_recbole_s_sequences_of_tokens_are_lists(db, tmp_path):
    (file := tmp_path / "films.item").write_text(
        "item_id:token\tclass:token_seq\n1\tDrama Comedy\n2\tDrama\n"
    )
    db.load_groups(file, scheme="genre", group="class")
    assert memberships(db, "genre") == {(1, "Drama"): 0.5, (1, "Comedy"): 0.5, (2, "Drama"): 1}


def test_accents_are_stored_as_a_keyboard_types_them(db):
    loaded = db.load_groups(pl.DataFrame({"item_id": [1], "group": ["Come\u0301die"]}), scheme="g")
    assert db._store.rows("select group_name from geofair_item_labels") == [("Com\xe9die",)]
    assert "merged" not in str(loaded)
