import polars as pl
import pytest

from geofair_db.ingest.countries.cells import Recogniser
from geofair_db.ingest.countries.column import read_column


def read(cell):
    """Return the codes in a cell, with "?name" for each name that is not recognised."""
    return " ".join(country or f"?{name}" for name, country in Recogniser().mentions(cell))


NAMES = {
    "US": [
        "us",
        "USA",
        "uSa",
        "840",
        "840.0",
        "U.S.A.",
        "U. S.",
        "United States Of America",
        "美国",
        "США",
        "EE.UU.",
        "EE. UU.",
        "EEUU",
    ],
    "GB": ["UK", "U.K.", "England", "Wales", "Great Britain", "Royaume-Uni", "Vereinigtes Königreich"],
    "AF": ["4", "004", "AFG"],
    "CI": ["Ivory Coast", "Côte d\u2019Ivoire", "Cote D'Ivoire", "Co\u0302te d'Ivoire", "Elfenbeinküste"],
    "TR": ["Turkey", "Türkiye", "TURKIYE", "TÜRKİYE"],
    "KR": [
        "Korea, Republic of",
        "Korea (the Republic of)",
        "Korea, South",
        "Korea, Rep.",
        "South Korea",
        "Korea South",
        "Корея Южная",
    ],
    "KP": ["Korea, Democratic People's Republic of", "Korea (North)", "Korea, Dem. People's Rep."],
    "CD": [
        "Congo, The Democratic Republic of the",
        "Congo (Kinshasa)",
        "Congo, Dem. Rep.",
        "Zaire",
        "Congo, DRC",
    ],
    "CG": ["Congo", "Republic of the Congo", "Congo-Brazzaville", "Congo, Rep."],
    "VI": ["Virgin Islands, U.S.", "Virgin Islands (US)", "Virgin Islands, USA"],
    "TW": ["Taiwan, Province of China", "Republic of China", "China, Republic of"],
    "HK": ["Hong Kong", "Hong Kong SAR, China", "Hong Kong (China)"],
    "BQ": ["Bonaire, Sint Eustatius and Saba"],
    "BS": ["The Bahamas", "Bahamas, The", "Bahamas (the)"],
    "KN": ["Saint Kitts and Nevis", "St. Kitts & Nevis", "St Kitts-Nevis"],
    "AE": ["阿联酋", "U.A.E."],
    "LC": ["St.Lucia", "St. Lucia"],
    "MO": ["Macau SAR (China)", "Macao (China)"],
    "PR": ["Puerto Rico (US)"],
    "ST": ["Sao Tome", "São Tomé and Príncipe"],
    "VG": ["Virgin Islands British"],
    "ZA": ["Africa South", "ЮАР"],
    "NE": ["Niger"],
    "NO": ["NO", "no", "Norway"],
    "FR": [
        "France (FR)",
        " France\u00a0",
        "\u200bFrance",
        '"France"',
        "\uff26\uff52\uff41\uff4e\uff43\uff45",
    ],
    "EG": ["Republic of Egypt (1953\u20131958)", "Egypt, Arab Rep."],
    "DE": ["West Germany", "East Germany", "Germany, West", "XG", "Weimar Republic", "Deutschland"],
    "SU": ["Soviet Union", "USSR", "U.S.S.R.", "SU", "SUHH", "810"],
    "CSHH": ["Czechoslovakia", "XC", "CSK"],
    "CSXX": ["Serbia and Montenegro", "Serbia & Montenegro", "SCG"],
    "YU": ["Yugoslavia", "Federal Republic of Yugoslavia"],
}


@pytest.mark.parametrize(("name", "code"), [(name, code) for code in NAMES for name in NAMES[code]])
def test_name_is_one_country_alone_and_inside_a_list(name, code):
    assert read(name) == code
    assert read(f"Ireland, {name}, China") == f"IE {code} CN"


@pytest.mark.parametrize(
    "cell",
    [
        *("US|FR", "US, FR", "US/FR", "US; FR", "US\nFR", "US FR", ", US,FR,", "US, N/A, FR", "US/N/A/FR"),
        *("USA and France", "USA & France", "USA + France", "USA - France", "美国、法国"),
        *('["US", "FR"]', "['US', 'FR']", "['US' 'FR']", "[u'US', u'FR']", "('US', 'FR')", "[US, FR]"),
        *('{US,"France"}', 'c("US", "FR")', "[840, 250]", '["US", null, "FR"]', "['US', None, nan, 'FR']"),
        '[{"iso_3166_1": "US", "name": "United States of America"}, {"iso_3166_1": "FR", "name": "France"}]',
        "[{'iso_3166_1': 'US', 'name': 'United States of America'}, {'iso_3166_1': 'FR', 'name': 'France'}]",
        "[{'iso_3166_1': US, 'name': United States of America}, {'iso_3166_1': FR, 'name': France}]",
        '[{"id": 4, "name": "USA"}, {"id": 8, "name": "Fran\\u00e7a"}]',
        '{"/m/09c7w0": "United States of America", "/m/0f8l9c": "France"}',
    ],
)
def test_every_form_of_list_gives_its_countries_in_order(cell):
    assert read(cell) == "US FR"


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        ("Hong Kong, China", "HK CN"),
        ("China, Hong Kong", "CN HK"),
        ("Serbia, Montenegro", "RS ME"),
        ("Montenegro, Serbia", "ME RS"),
        ("Moldova, Republic of, China", "MD CN"),
        ("Congo, Democratic Republic of the Congo", "CG CD"),
        ("Trinidad and Tobago and France", "TT FR"),
        ("Guinea, Guinea-Bissau, Papua New Guinea", "GN GW PG"),
        ("Japan/Australia/Iran/Austria", "JP AU IR AT"),
        ("CN/AU", "CN AU"),
        ("Congo, Republic of Korea, Congo, Denmark", "CG KR CG DK"),
        ("['Korea, Republic of', \"Cote D'Ivoire\", 'Cote D\\'Ivoire']", "KR CI CI"),
        ('[{"iso_3166_1": "CS", "name": "Serbia and Montenegro"}]', "CSXX"),
        ("France, Narnia", "FR ?Narnia"),
    ],
)
def test_lists_and_names_with_commas_are_told_apart(cell, codes):
    assert read(cell) == codes


@pytest.mark.parametrize(
    "cell",
    ["", "N/A", "n/a", "#N/A", "N.A.", "<NA>", "NaN", "NULL", "\\N", "-", "\u2014", "[]", "{}", "Unknown"],
)
def test_marks_for_an_empty_cell_are_no_country(cell):
    assert read(cell) == ""


@pytest.mark.parametrize(
    "name",
    [
        *("Korea", "CS", "Virgin Islands", "Frnace", "Nigerr", "Europe", "EU", "America", "Georgia (US)"),
        *(
            "US-CA",
            "New Mexico",
            "1",
            "8400",
            "Congo - Leopoldville",
            "Georgia USA",
            "Hong Kong China",
            "Lebanon TN",
            "Chad in Paris",
            "New Jersey USA",
            "Narnia and Oz",
            "Democratic Republic of Korea",
            "Congo, Dem. Republic",
            "né",
        ),
    ],
)
def test_nothing_is_guessed(name):
    assert read(name) == f"?{name}"


def column(*cells, aliases=None):
    found = read_column(pl.DataFrame({"country": cells}), Recogniser(aliases))
    return found.rows["country"].to_list()


def test_na_is_namibia_only_among_alpha_2_codes():
    assert column("NA", "US", "FR", "France") == ["NA", "US", "FR", "FR"]
    assert column("NA") == ["NA"]
    assert column("NA", "USA", "FRA") == [None, "US", "FR"]
    assert column("NA", "840") == [None, "US"]
    assert column("NA", "France|NA", "Namibia", "UK") == [None, "FR", "NA", "GB"]


def test_na_goes_by_rows_rather_than_by_distinct_cells():
    assert column("NA", "US", "UK", "France", "France", "France")[0] is None


def test_na_in_an_object_is_namibia_and_an_alias_settles_any_other():
    assert column('[{"iso_3166_1": "NA"}]', "France", "Italy")[0] == "NA"
    assert column("NA", "US", aliases={"na": []})[0] is None
    assert column("NA", "France", aliases={"na": ["NA"]})[0] == "NA"


@pytest.mark.parametrize(
    ("cell", "found"),
    [
        ("Los Angeles, CA", "?Los Angeles, CA"),
        ("Atlanta, Georgia", "?Atlanta, Georgia"),
        ("Adelaide, S.A.", "?Adelaide, S.A."),
        ("Nashville, TN, USA", "?Nashville, TN US"),
        ("Leeds, UK | Lyon, France", "?Leeds GB ?Lyon FR"),
        ("France, CA, Georgia", "FR CA GE"),
        ("CS, DE", "?CS DE"),
        ("France, Côte d&#x27;Ivoire; Italy", "FR CI IT"),
        ("Bosnia &amp; Herzegovina, Trinidad &amp;amp; Tobago, M&eacute;xico", "BA TT MX"),
        ("美国 / 中国大陆 / 中国香港 / 中國台灣", "US CN HK TW"),
        ("西德 苏联 南斯拉夫", "DE SU YU"),
        ("日本\u3000フランス", "JP FR"),
        ("美国 纳尼亚", "US ?纳尼亚"),
    ],
)
def test_places_entities_and_chinese_lists(cell, found):
    assert read(cell) == found


@pytest.mark.parametrize(
    ("cell", "found"),
    [
        ("Spain Portugal", "ES PT"),
        ("United Kingdom South Africa USA", "GB ZA US"),
        ("Papua New Guinea Guinea Bissau Niger", "PG GW NE"),
        ("Trinidad and Tobago Japan", "TT JP"),
        ("Россия Франция", "RU FR"),
    ],
)
def test_names_may_have_only_spaces_between_them(cell, found):
    assert read(cell) == found


@pytest.mark.parametrize("separator", ["|", ", ", " / ", "; ", " and ", " & ", " + "])
@pytest.mark.parametrize("place", range(3))
def test_an_unknown_name_does_not_hide_the_others(separator, place):
    names, found = ["Spain", "Japan"], ["ES", "JP"]
    names.insert(place, "Narnia")
    found.insert(place, "?Narnia")
    assert read(separator.join(names)) == " ".join(found)


def test_an_unknown_code_does_not_hide_the_others():
    assert read("ES QQ JP") == "ES ?QQ JP"
    assert read("ESP QQQ JPN") == "ES ?QQQ JP"
    assert read("Perth, WA, AU") == "?Perth, WA AU"
