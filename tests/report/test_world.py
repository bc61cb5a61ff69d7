import numpy as np
import pytest

from geofair_db.report import world
from tests.report.pages import load_countries, load_lists, words
from tools.derive_outlines import CENTRE, SCALE, equal_earth


def encloses(ring, x, y):
    """A ray from a point inside crosses the outline an odd number of times."""
    corners = list(zip(ring[::2], ring[1::2], strict=True))
    edges = zip(corners, corners[1:] + corners[:1], strict=True)
    return sum((b > y) != (d > y) and x < a + (c - a) * (y - b) / (d - b) for (a, b), (c, d) in edges) % 2


@pytest.mark.parametrize(
    ("code", "longitude", "latitude"),
    [
        ("FR", 2.35, 48.86),
        ("US", -104.99, 39.74),
        ("NE", 8, 17),
        ("NG", 7.5, 9.1),
        ("RU", 183, 67),
        ("AU", 134, -24),
    ],
)
def test_a_known_place_is_in_its_country_alone(code, longitude, latitude):
    point = equal_earth(np.array([[longitude - CENTRE, latitude]]))[0] * SCALE
    inside = [
        country
        for country, rings in world.shapes()["outlines"].items()
        if any(encloses(ring, *point) for ring in rings)
    ]
    assert inside == [code]


def test_no_outline_streaks_across_the_map():
    rings = [ring for rings in world.shapes()["outlines"].values() for ring in rings]
    assert max(np.abs(np.diff(ring[::2] + ring[:1])).max() for ring in rings) < 200


def shades(page):
    return {
        use.get("href")[-2:]: use.get("class")
        for use in page.find("ranking-now").iter("use")
        if use.get("class")
    }


def test_no_country_vanishes(db, report):
    load_countries(db, ["US", "Singapore", "Tuvalu", "Kosovo", "Soviet Union", "Réunion"])
    load_lists(db, [[1, 2]])
    page = report()
    assert set(shades(page)) == {"US", "SG", "TV", "XK"}
    assert "Not on the map: Réunion, Soviet Union." in page.sections["countries"]
    assert page.table("every-country")["Soviet Union"]["Gap, points"] == "\N{MINUS SIGN}16.67"


def test_the_largest_shortfalls_are_ranked_and_darkest_while_a_tiny_country_is_pale(db, report):
    counts = {"US": 39, "FR": 30, "DE": 12, "JP": 8, "IT": 6, "ES": 4, "SN": 1}
    load_countries(db, [code for code, count in counts.items() for _ in range(count)])
    load_lists(
        db, [[1]] * 9 + [[40]], k=1
    )  # France gets 10%, and is the only one of them to be shown at all.
    page = report()
    ranking = [
        (words(row.find("span/b")), words(row.find("b"))[1:]) for row in page.find("ranking-now").iter("li")
    ]
    assert ranking == [
        ("France", "20.0"),
        ("Germany", "12.0"),
        ("Japan", "8.0"),
        ("Italy", "6.0"),
        ("Spain", "4.0"),
    ]
    assert [shades(page)[code] for code in ("FR", "JP", "SN", "US")] == [
        "worst ranked",
        "bad ranked",
        "short",
        "over",
    ]
    assert "10 or more points short4 or more1 or more" in page.sections["countries"]
