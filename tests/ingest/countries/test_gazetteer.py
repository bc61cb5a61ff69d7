from collections import Counter

from babel import Locale
from babel.core import get_global

from geofair_db.ingest.countries import gazetteer
from geofair_db.ingest.countries.cells import Recogniser
from geofair_db.ingest.countries.names import country_of

ROWS = {row["country"]: row for row in gazetteer.countries()}


def test_every_country_has_one_code_and_one_of_six_continents():
    codes = Counter(row[key] for row in gazetteer.countries() for key in ("country", "alpha_3", "numeric"))
    assert [code for code, times in codes.items() if times > 1] == [""]
    assert len(ROWS) == 249 + 1 + 9  # ISO 3166-1, Kosovo, and the former states
    assert {row["continent"] for row in ROWS.values()} == set(gazetteer.CONTINENTS)


def test_the_americas_are_parted_at_panama():
    assert {ROWS[code]["continent"] for code in ("US", "MX", "PA", "CU", "TT", "GL")} == {"North America"}
    assert {ROWS[code]["continent"] for code in ("CO", "BR", "GF")} == {"South America"}


def test_codes_agree_with_babel():
    aliases = get_global("territory_aliases")
    pairs = [
        (code, country) for code, country in gazetteer.codes().items() if len(aliases.get(code, [])) == 1
    ]
    assert len(pairs) > 490
    assert [(code, country) for code, country in pairs if aliases[code] != [country]] == []


def test_no_built_in_alias_is_lost_to_a_clash():
    for row in gazetteer.data_rows("aliases.csv"):
        assert row["country"] in ROWS
        for name in row["names"].split("|"):
            assert [found for _, found in Recogniser().mentions(name)] == [row["country"]], name


def test_a_name_in_any_language_gives_its_own_country_or_none():
    recogniser = Recogniser()
    for language in ("en", *gazetteer.LANGUAGES):
        names = {code: name for code, name in Locale.parse(language).territories.items() if code in ROWS}
        found = {code: [country for _, country in recogniser.mentions(name)] for code, name in names.items()}
        assert [code for code in names if found[code] not in ([code], [None])] == [], language
        assert sum(found[code] == [code] for code in names) >= len(names) - 2, language


def test_a_name_that_two_languages_give_to_different_countries_is_not_recognised():
    assert country_of("Kongo") is None
