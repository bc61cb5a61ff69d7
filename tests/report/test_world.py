import numpy as np
import pytest
from matplotlib.path import Path

from geofair_db.report import world
from geofair_db.report.derive_outlines import CENTRE, SCALE, equal_earth
from tests.report.pages import load_countries, load_lists, written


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
        if any(Path(np.reshape(ring, (-1, 2))).contains_point(point) for ring in rings)
    ]
    assert inside == [code]


def test_no_outline_streaks_across_the_map():
    rings = [ring for rings in world.shapes()["outlines"].values() for ring in rings]
    assert max(np.abs(np.diff(ring[::2] + ring[:1])).max() for ring in rings) < 200


def test_no_country_vanishes(db, tmp_path):
    load_countries(db, ["US", "Singapore", "Tuvalu", "Kosovo", "Soviet Union", "Réunion"])
    load_lists(db, [[1, 2]])
    page = written(db, tmp_path, steps=0)
    assert {"Singapore", "Tuvalu", "Kosovo"} <= {tip.partition(":")[0] for tip in page.tips}
    assert "without a place of their own on the map: Réunion and Soviet Union." in page.sections["map"]
    assert page.table("map")["Soviet Union"]["Multiple"] == "never shown"


@pytest.mark.parametrize(
    ("exposure", "representation", "meaning"),
    [
        (0, 0, "no share"),
        (0, 0.1, "never shown"),
        (0.04, 0.1, "under 0.5"),
        (0.09, 0.1, "0.5 to 0.95"),
        (0.1, 0.1, "0.95 to 1.05"),
        (0.11, 0.1, "1.05 to 2"),
        (0.1, 0, "2 or more"),
    ],
)
def test_a_colour_means_what_the_key_says(exposure, representation, meaning):
    assert dict(world.KEY)[world.colour({"exposure": exposure, "representation": representation})] == meaning
