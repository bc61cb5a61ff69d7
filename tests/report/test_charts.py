import random
from xml.etree import ElementTree

import polars as pl
import pytest

from geofair_db.report.charts import axis, frontier_svg
from tests.report.pages import small


def test_the_frontier_is_an_svg_that_stands_alone(db):
    root = ElementTree.fromstring(frontier_svg(small(db).frontier("model", steps=3)))
    assert root.tag == "{http://www.w3.org/2000/svg}svg" and root.get("width")
    assert "Largest gap left, points" in "".join(root.itertext())


def test_the_curve_has_a_dot_for_each_step_where_its_axes_say():
    frame = pl.DataFrame(
        {
            "visibility_gap": [0.1, 0.04, 0],
            "exposure_gap": [0.08, 0.06, 0],
            "relative_score_loss": [0.0, 0.002, 0.01],
        }
    )
    root = ElementTree.fromstring(frontier_svg(frame))
    across = {text.text: float(text.get("x", 0)) for text in root.iterfind("{*}text[@text-anchor='middle']")}
    up = {text.text: float(text.get("y")) - 4 for text in root.iterfind("{*}text[@text-anchor='end']")}
    dots = [float(dot.get(name)) for dot in root.iterfind("{*}circle") for name in ("cx", "cy")]
    assert dots == pytest.approx([across["10"], up["0.0"], across["6"], up["0.2"], across["0"], up["1.0"]])


@pytest.mark.parametrize("seed", range(3))
def test_an_axis_holds_its_values_under_a_few_true_ticks(seed):
    rng = random.Random(seed)
    for _ in range(300):
        scale = 10 ** rng.uniform(-7, 7)
        values = [rng.choice([0, rng.uniform(-1, 3) * scale]) for _ in range(rng.randint(1, 3))]
        found = axis(values)
        assert 2 <= len(found.ticks) <= 8 and all(0 <= found(value) <= 100 for value in values)
        for value, label in found.ticks.items():
            assert float(label.replace(",", "").replace("\N{MINUS SIGN}", "-")) == pytest.approx(value)
