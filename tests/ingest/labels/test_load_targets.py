import polars as pl
import pytest

from geofair_db import InputError
from tests.ingest.labels.looking import show
from tests.refusals import says

HEADER = "group_name,min_share,max_share,segment"


def stored(db):
    return db._store.rows("select segment, group_name, min_share, max_share from targets where basis = 'own'")


@pytest.fixture
def load(films, csv):
    def run(*lines, scheme="continent", basis="own", **options):
        return films.load_targets(csv(*lines), scheme=scheme, basis=basis, **options)

    return run


@pytest.mark.parametrize(
    ("lines", "ends"),
    [
        ([HEADER, "Europe,0.3,,"], (0.3, 1)),
        ([HEADER, "europe,,33.3%,"], (0, 0.333)),
        (["Group;Floor;Cap", "Europe;0,3;45,5 %"], (0.3, 0.455)),
        (["continent,share", "Europe,30%"], (0.3, 0.3)),
        (["group,min_share,max_shre", "Europe,0.3,0.5"], (0.3, 0.5)),
        (["Group,Min share (%),Max pct", "Europe,0.5,30"], (0.005, 0.3)),
        (["Group,Min share (%)", "Europe,30%"], (0.3, 1)),
        (["Group,Min %,Max %", "Europe,30%,40"], (0.3, 0.4)),
        (["Europe,0.3,0.5"], (0.3, 0.5)),
        (["group,share", "Europe,0"], (0, 0)),
        (["group,min,max", "Europe,12.345%,50%"], (0.12345, 0.5)),
        (["group;min", "Europe;12,345%"], (0.12345, 1)),
    ],
)
def test_ways_to_write_a_range(films, load, lines, ends):
    load(*lines)
    assert stored(films) == [(None, "Europe", *ends)]


def test_countries_may_be_named_and_may_have_no_items(films, load):
    loaded = load(
        "country,min", "France,0.1", '"Korea, Republic of",0.1', "NA,0.1", "de,0.1", scheme="country"
    )
    assert [row[1] for row in stored(films)] == ["DE", "FR", "KR", "NA"]
    assert 'no item is in the group: "KR", "NA"' in str(loaded)
    show(films, {1: [1, 2]})
    gap = "select disparate_visibility from disparity where basis = 'own' and group_name = 'KR'"
    assert films._store.rows(gap) == [(-0.1,)]


def test_the_majority_may_be_named_and_no_other_country(films, load):
    with pytest.raises(InputError, match=r'no group "France"\. Its groups are "US", "rest"'):
        load("group,max", "France,0.5", scheme="majority")
    load("group,max", "United States,0.5", scheme="majority")
    assert stored(films) == [(None, "US", 0, 0.5)]


def test_a_new_majority_cannot_orphan_targets(films, load, csv):
    load("group,max", "US,0.5", scheme="majority")
    with pytest.raises(InputError, match=r'"US".*drop_targets=True'):
        films.load_catalogue(csv("item_id", "4", "5"))
    with pytest.raises(InputError, match=r'"US".*drop_targets=True'):
        films.load_countries(pl.DataFrame({"item_id": [1], "country": ["FR"]}), replace=True)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["Europe,30,,"], "write 0.3 or 30%"),
        (["Europe,-0.1,,"], "lies from 0 to 1"),
        (["Europe,,150%,"], "lies from 0 to 1"),
        (["Europe,lots,,"], "is not a number"),
        (["Europe,0.5,0.4,"], "floor of 0.5 above its cap of 0.4"),
        (["Europe,0.1,,FR", "EUROPE,,0.5,FR"], '"Europe" in segment "FR" is given twice'),
        (["Eurpoe,0.1,,"], 'no group "Eurpoe". Its groups are "Africa", "Asia"'),
        (["unknown,0.1,,"], "can have no target"),
        (["Europe,0.6,,", "Asia,0.5,,"], "floors that add up to 1.1"),
        (["Europe,0.6,,", "Asia,0.5,,JP"], 'floors that add up to 1.1.*in segment "JP"'),
        (["Europe,,0.3,", "Asia,,0.3,", "North America,,0.3,"], "caps add up to 0.9"),
        (["Europe,,0.3,", "Asia,,0.3,", "North America,,0.3,FR"], 'caps add up to 0.9.*in segment "FR"'),
    ],
)
def test_bad_targets_are_refused(unchanged, csv, rows, message):
    with pytest.raises(InputError, check=says(message)):
        unchanged.load_targets(csv(HEADER, *rows), scheme="continent", basis="own")
    assert stored(unchanged) == []


@pytest.mark.parametrize(
    "rows",
    [
        ["Europe,0.1,0.1,", "Asia,0.2,0.2,", "North America,0.7,0.7,"],
        ["Europe,,0.1,", "Asia,,0.1,"],
        ["Europe,0.6,,", "Asia,0.5,,JP", "Europe,0.1,,JP"],
        ["Europe,0.6,,FR", "Asia,0.6,,JP"],
    ],
)
def test_targets_that_can_hold_together_are_accepted(films, load, rows):
    load(HEADER, *rows)
    assert len(stored(films)) == len(rows)


def test_whole_floors_may_overlap_but_not_with_the_rest(films, load, csv):
    blocs = csv("group,country", "EU,FR", "Japan,JP")
    films.load_groups(blocs, scheme="blocs", coproductions="whole")
    with pytest.raises(InputError, match=r'"rest" and "EU" that add up to 1\.1'):
        load("group,min", "EU,0.7", "Japan,0.2", "rest,0.4", scheme="blocs")
    load("group,min", "EU,0.7", "Japan,0.7", "rest,0.3", scheme="blocs")
    with pytest.raises(InputError, match=r"would have floors that add up to 1\.7"):
        films.load_groups(blocs, scheme="blocs", coproductions="split", replace=True)


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["group,share,min", "Europe,0.3,0.2"], {}, "both an exact share and a floor"),
        (["group,min_pct", "Europe,0.5"], {}, '"0.5" could be a fraction or per cent'),
        (["group,quota", "Europe,0.3"], {}, 'Column "quota".*--min-share'),
        (["Europe,0.3"], {"header": False}, "Cannot tell which"),
        (["group,min", "Europe,0.3"], {"basis": "Items"}, "is built in"),
        (["group,min", "Europe,0.3"], {"scheme": "eu"}, 'no scheme "eu". It has "continent"'),
    ],
)
def test_unclear_requests_are_refused(unchanged, csv, lines, options, message):
    with pytest.raises(InputError, check=says(message)):
        unchanged.load_targets(csv(*lines), **{"scheme": "continent", "basis": "own"} | options)


@pytest.mark.parametrize("header", ["country", "Markt", "segment_code"])
def test_a_column_of_markets_is_not_passed_over(films, load, header):
    load(f"group,{header},min", "Europe,FR,0.3")
    assert stored(films) == [("FR", "Europe", 0.3, 1)]


def test_replacing_takes_a_flag_and_removes_groups_that_only_targets_named(films, load):
    load("group,min", "Africa,0.1")
    with pytest.raises(InputError, match="replace=True"):
        load("group,min", "Asia,0.1")
    load("group,min", "Asia,0.1", replace=True)
    assert stored(films) == [(None, "Asia", 0.1, 1)]
    assert films._store.rows("select * from representation where group_name = 'Africa'") == []


def test_a_row_without_a_segment_holds_where_the_group_has_none_of_its_own(films, load, csv):
    show(films, {1: [1, 2], 2: [1, 2], 3: [5, 6]})
    films.load_segments(csv("user_id,segment", "1,FR", "2,JP"))
    load(HEADER, "Europe,0.2,,", "Europe,0.4,,FR", "Asia,,0.25,unassigned")
    gaps = "select segment, group_name, disparate_visibility from disparity_by_segment where basis = 'own'"
    assert {row for row in films._store.rows(gaps) if row[2]} == {
        ("FR", "Europe", -0.4),
        ("JP", "Europe", -0.2),
        ("unassigned", "Europe", -0.2),
        ("unassigned", "Asia", 1 / 2 - 0.25),  # A share of all slots, that of film 6 included.
    }
    assert films._store.rows("select * from disparity where basis = 'own'") == []


def test_a_column_that_might_hold_a_rule_is_not_passed_over(db):
    db.load_countries(pl.DataFrame({"item_id": [1, 2], "country": ["FR", "US"]}))
    rules = pl.DataFrame({"group_name": ["FR"], "min_share": [0.3], "shop": ["north"]})
    with pytest.raises(InputError, match='Column "shop"'):
        db.load_targets(rules, scheme="country", basis="law")
    loaded = db.load_targets(rules.rename({"shop": "Note"}), scheme="country", basis="law")
    assert loaded.targets.rows() == [(None, "FR", 0.3, 1.0)]


def test_one_file_states_a_whole_policy_and_replaces_all_of_it(db):
    db.load_countries(pl.DataFrame({"item_id": [1, 2, 3], "country": ["US", "FR", "JP"]}))
    db.load_groups(pl.DataFrame({"item_id": [1], "group_name": ["new"]}), scheme="age")
    policy = pl.DataFrame(
        {
            "scheme": ["Continent", "country", "age"],
            "group_name": ["Europe", "France", "new"],
            "min": [0.6, 0.1, 0.7],
        }
    )
    held = "select scheme, group_name, min_share from targets where basis = 'law' order by all"
    assert 'schemes "age", "continent"' in str(db.load_targets(policy, basis="law"))
    assert db._store.rows(held) == [("age", "new", 0.7), ("continent", "Europe", 0.6), ("country", "FR", 0.1)]
    for source, options, message in [
        (policy, {}, "already has targets"),
        (policy, {"scheme": "age", "replace": True}, "Leave out --scheme"),
        (policy.drop("scheme"), {"replace": True}, 'a column "scheme"'),
        (policy.with_columns(scheme=pl.lit("genre")), {"replace": True}, 'no scheme "genre"'),
        (policy.with_columns(scheme=pl.Series(["continent", None, "age"])), {"replace": True}, "is empty"),
        (
            policy[[2, 2]].with_columns(group_name=pl.Series(["new", "rest"])),
            {"replace": True},
            '"age" have floors',
        ),
    ]:
        with pytest.raises(InputError, check=says(message)):
            db.load_targets(source, basis="law", **options)
    db.load_targets(policy.head(1), basis="law", replace=True)
    assert db._store.rows(held) == [("continent", "Europe", 0.6)]


@pytest.mark.parametrize(
    ("shares", "advice", "mended"),
    [
        (["66.7%", "16.7%", "16.7%"], "lower one share by 0.001, which is 0.1%", "66.6%"),
        (["0.33", "0.33", "0.33"], "raise one share by 0.01, which is 1%", "0.34"),
    ],
)
def test_rounded_shares_get_advice_that_works(load, shares, advice, mended):
    def lines(first):
        return ["group,share", f"Europe,{first}", f"Asia,{shares[1]}", f"North America,{shares[2]}"]

    with pytest.raises(InputError, match=f"rounding is the likely cause: {advice}"):
        load(*lines(shares[0]))
    assert load(*lines(mended)).targets["min_share"].sum() == pytest.approx(1)


def test_rounding_is_not_blamed_for_more_than_it_can_explain(load):
    with pytest.raises(InputError, match=r"add up to 1\.002, which is over 1\. No lists"):
        load("group,min", "Europe,50.1%", "Asia,50.1%")


@pytest.mark.parametrize(
    ("row", "found"),
    [
        ("Europe,#N/A,#REF!,", '"#N/A" for "Europe" in column "min_share", "#REF!" for'),
        ("Europe,0.3,,#N/A", '"#N/A" for "Europe" in column "segment"'),
    ],
)
def test_errors_that_a_sheet_left_in_a_text_file_lift_no_limit(load, row, found):
    with pytest.raises(InputError, match=found):
        load(HEADER, row)
