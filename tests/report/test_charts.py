from xml.etree import ElementTree

from geofair_db.report.charts import frontier_svg
from tests.report.pages import small


def test_the_frontier_is_an_svg_that_stands_alone(db):
    root = ElementTree.fromstring(frontier_svg(small(db).frontier("model", steps=3)))
    assert root.tag == "{http://www.w3.org/2000/svg}svg" and root.get("width")
    assert "Largest gap, points" in "".join(root.itertext())
