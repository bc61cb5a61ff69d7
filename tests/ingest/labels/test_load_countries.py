import duckdb
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError
from tests.ingest.labels.looking import memberships, representation, show
from tests.refusals import says


def stored(db):
    return db._store.rows("select item_id, country, position from geofair_item_countries order by all")


def frame(*cells):
    return pl.DataFrame({"item_id": range(1, len(cells) + 1), "country": cells})


@pytest.mark.parametrize(
    "lines",
    [
        ["item_id,country", "1,FR|US", "2,", "3,NA"],
        ["iso_3166_1,name,id_movie", "FR,France,1", "NA,Namibia,3", ",,2", "US,USA,1", "FR,France,1"],
        ["movieID\tcountry", "1\tFrance / USA", "2\tNA", "3\tNamibia"],
        ["show_id,title,country", '1,A,", France, United States, France"', "2,B,N/A", "3,C,Namibia"],
        ["id,production_countries", '1,"[{""name"": ""France""}, {""name"": ""USA""}]"', "2,[]", "3,['NAM']"],
        ["1,FR|US", "2,", "3,NA"],
    ],
)
def test_every_layout_gives_the_same_rows(db, csv, lines):
    loaded = db.load_countries(csv(*lines))
    assert stored(db) == [(1, "FR", 1), (1, "US", 2), (2, None, None), (3, "NA", 1)]
    assert (loaded.items, loaded.labelled, loaded.countries, loaded.coproduced) == (3, 2, 3, 1)


def test_columns_of_lists_objects_and_numbers_are_read(db):
    for cells in ([["FR", "US"], []], [[{"iso_3166_1": "FR"}, {"iso_3166_1": "US"}], None], [[250, 840], []]):
        db.load_countries(frame(*cells), replace=True)
        assert stored(db) == [(1, "FR", 1), (1, "US", 2), (2, None, None)]
    db.load_countries(frame(250.0, float("nan")), replace=True)
    assert stored(db) == [(1, "FR", 1), (2, None, None)]


@pytest.mark.parametrize(
    ("cells", "aliases", "first", "note"),
    [
        (["Hong Kong, China", "France|Italy", "England, UK", "Korea, Republic of"], None, "HK", "one place"),
        (["Taiwan,China | Puerto Rico, USA | France"], None, "TW PR FR", "one place"),
        (['["Macao, China", "France"]', "[France, Italy]"], None, "MO FR", "one place"),
        (['[{"name": "Réunion, France"}]'], None, "RE", "one place"),
        (["Hong Kong, China", "France, Italy"], None, "HK CN", 'as in "France, Italy"'),
        (["Hong Kong, China", "China, Hong Kong"], None, "HK CN", "two countries"),
        (["Hong Kong, China, France"], None, "HK CN FR", "two countries"),
        (["Hong Kong, China", "France, Italy"], {"Hong Kong, China": "HK"}, "HK", None),
        (["Hong Kong, China"], {"Hong Kong, China": "HK|CN"}, "HK CN", None),
        (["HK, CN", "Hong Kong|China"], None, "HK CN", None),
        (["{Taiwan,China}"], None, "TW CN", None),
    ],
)
def test_a_place_before_a_country_is_a_list_only_among_other_lists(db, cells, aliases, first, note):
    loaded = db.load_countries(frame(*cells), aliases=aliases)
    rows = sorted((position, country) for item, country, position in stored(db) if item == 1)
    assert [country for _, country in rows] == first.split()
    assert note in str(loaded) if note else "was read as" not in str(loaded)


def test_two_names_of_one_country_count_once(db):
    db.load_countries(frame("West Germany, East Germany, France"))
    assert memberships(db, "country") == {(1, "DE"): 0.5, (1, "FR"): 0.5}


def test_first_follows_the_order_of_rows_then_of_the_cell(db, csv):
    lines = ["item_id,country", "1,", "2,Narnia|JP|US", "1,US|FR", "2,DE", "1,DE"]
    db.load_countries(csv(*lines), coproductions="first")
    assert memberships(db, "country") == {(1, "US"): 1, (2, "JP"): 1}


def test_a_state_that_split_keeps_a_group_and_has_a_continent(db):
    db.load_countries(frame("Soviet Union", "Russia", "Czechoslovakia", "Serbia and Montenegro"))
    assert representation(db, "country") == {"SU": 0.25, "RU": 0.25, "CSHH": 0.25, "CSXX": 0.25}
    assert representation(db, "continent") == {"Europe": 1}


def test_unrecognised_names_are_kept_with_their_counts(db):
    loaded = db.load_countries(frame("Narnia", "France, Narnia, Narnia", "Oz|US", *["US"] * 97))
    assert db._store.rows("select * from unrecognised_countries") == [("Narnia", 2, "1"), ("Oz", 1, "3")]
    assert '"Narnia" on 2 items, "Oz" on 1 item' in str(loaded)
    assert memberships(db, "country").items() >= {(1, "unknown"): 1, (2, "FR"): 1, (3, "US"): 1}.items()


def test_over_one_per_cent_lost_is_refused_unless_the_user_goes_on(db):
    cells = frame("Korea", *["US"] * 98)
    with pytest.raises(InputError, match=r'1 of 99 items.*"Korea" \(ambiguous: write KR or KP\).*aliases='):
        db.load_countries(cells)
    assert db.load_countries(cells, allow_unrecognised=True).labelled == 98


def test_a_column_with_no_country_is_refused_even_so(db):
    with pytest.raises(InputError, match=r'No item has a country.*"Drama"'):
        db.load_countries(frame("Drama", None), allow_unrecognised=True)


def test_a_column_of_titles_is_not_read_to_its_end(unchanged):
    titles = frame(*(f"Film {number}" for number in range(21_000)))
    with pytest.raises(InputError, match="Over 20,000 different cells"):
        unchanged.load_countries(titles, allow_unrecognised=True, replace=True)
    with pytest.raises(InputError, match="over 20,000 different labels"):
        unchanged.load_groups(titles, scheme="own", item="item_id", group="country")


def test_aliases_come_before_built_in_names(db, csv):
    aliases = csv("name,country", "korea,KR", "Benelux,BE|NL|LU", "Georgia,USA", '"Oz, Land of",', "???,FR")
    db.load_countries(frame("KOREA", "Benelux", "Georgia", "Oz, Land of, Italy", "???"), aliases=aliases)
    expected = [(1, "KR"), (2, "BE"), (2, "LU"), (2, "NL"), (3, "US"), (4, "IT"), (5, "FR")]
    assert sorted(memberships(db, "country")) == expected


@pytest.mark.parametrize(
    ("aliases", "message"),
    [({"Oz": "Narnia"}, '"Oz" stands for "Narnia"'), ({"Oz": "AU", "OZ": "NZ"}, "two meanings")],
)
def test_bad_aliases_are_refused(db, aliases, message):
    with pytest.raises(InputError, check=says(message)):
        db.load_countries(frame("US"), aliases=aliases)


def test_replacing_takes_a_flag_and_keeps_the_old_figures(films):
    show(films, {1: [1, 5]})
    with pytest.raises(InputError, match="replace=True"):
        films.load_countries(frame("FR"))
    films.load_countries(frame(*["FR"] * 5), replace=True)
    visibility = "select group_name, visibility from {} where scheme = 'majority' order by 1"
    assert films._store.rows(visibility.format("disparity")) == [("FR", 1)]
    assert films._store.rows(visibility.format("disparity_history")) == [("US", 0.5), ("rest", 0.5)]


def test_a_refused_replacement_loses_nothing(films):
    before = stored(films)
    with pytest.raises(InputError, match="not recognised"):
        films.load_countries(frame("FR", "Narnia"), replace=True)
    assert stored(films) == before


def test_text_ids_stay_as_given(db, csv):
    db.load_countries(csv("isbn,author_country", "007,Kingdom of England", "7,Republic of Ireland"))
    assert memberships(db, "country") == {("007", "GB"): 1, ("7", "IE"): 1}


def test_a_borrowed_connection_is_left_without_scratch_objects():
    con = duckdb.connect()
    con.execute("create table films as select 1 as item_id, ['US', 'FR'] as countries")
    geofair_db.connect(con, schema="fair").load_countries(table="films")
    assert con.sql("select count(*) from fair.item_groups where scheme = 'country'").fetchall() == [(2,)]
    assert con.sql("select name from (show all tables) where temporary").fetchall() == []


def test_the_command_refuses_with_code_2_and_creates_nothing(geofair, csv, tmp_path):
    path, source = tmp_path / "films.duckdb", csv("item_id,country", "1,US", "2,Oz")
    code, _, errors = geofair("load-countries", path, source)
    assert (code, path.exists()) == (2, False)
    assert '"Oz" on 1 item' in errors
    code, output, _ = geofair("load-countries", path, source, "--aliases", csv("name,country", "Oz,AU"))
    assert code == 0
    assert "2 (100.0%) with a country" in output


@pytest.mark.parametrize("second", ["country_2", "Country 2", "second_country"])
def test_a_second_column_of_countries_is_not_passed_over(db, second):
    source = pl.DataFrame({"item_id": [1], "country": "US", second: "FR"})
    with pytest.raises(InputError, match=f'"country" and "{second}" .* country='):
        db.load_countries(source)
    db.load_countries(source, country=second)
    assert db._store.rows("select country from geofair_item_countries") == [("FR",)]


def test_a_column_of_towns_and_states_is_refused(db):
    with pytest.raises(InputError, match=r'2 of 3 items .*"Chicago, IL" .a place, and not a country'):
        db.load_countries(frame("Los Angeles, CA", "Chicago, IL", "Leeds, UK"))
