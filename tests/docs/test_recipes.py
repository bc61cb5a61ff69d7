"""Each recipe runs as it is printed, on the file that is printed, and stores the right rows."""

import re
import shlex
from pathlib import Path

import duckdb

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")
RECIPE = re.compile(r"^```text\n(.*?)^```\n\n```console\n\$ geofair (.*?)^```", re.MULTILINE | re.DOTALL)
TEN = "2026-03-01 10:00:00"
IMPRESSIONS = {
    "events": [(TEN, "a", "11", 1, None, None, None), (TEN, "a", "12", 2, None, None, None)],
    "nested": [(TEN, None, "11", 1, None, None, None), (TEN, None, "12", 2, None, None, None)],
    "payloads": [(TEN, None, "B07", 1, None, None, None)],
    "ga4": [(TEN, "71.204", "11", 1, "home", "FR", None), (TEN, "71.204", "12", 2, "home", "FR", None)],
    "mind": [
        ("2019-11-11 09:05:58", "U7", "N11", 1, None, None, False),
        ("2019-11-11 09:05:58", "U7", "N12", 1, None, None, True),
        ("2019-11-11 09:05:58", "U7", "N13", 1, None, None, False),
        ("2019-11-12 14:10:00", "U8", "N11", 1, None, None, False),
        ("2019-11-12 14:10:00", "U8", "N14", 1, None, None, True),
    ],
    "shown": [(TEN, "a", "11", 1, None, None, None), ("2026-03-01 10:00:09", "a", "12", 1, None, None, None)],
    "zones": [
        ("2026-03-01 06:30:00", None, "11", 1, None, None, None),
        ("2026-06-30 22:30:00", None, "12", 1, None, None, None),
    ],
    "paris": [
        ("2026-02-28 23:30:00", None, "11", 1, None, None, None),
        ("2026-06-30 22:30:00", None, "12", 1, None, None, None),
    ],
}


def test_every_recipe_stores_the_rows_that_its_file_means(geofair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipes = RECIPE.findall(PAGE)
    assert len(recipes) == PAGE.count("```console") == len(IMPRESSIONS) + 1
    for content, command in recipes:
        arguments = shlex.split(command)
        Path(arguments[2]).write_text(content)
        code, out, err = geofair(*arguments)
        assert code == 0, out + err
    columns = "timestamp::text, user_id::text, item_id::text, rank, surface, segment, clicked"
    with duckdb.connect("shop.duckdb", read_only=True) as con:
        for run, rows in IMPRESSIONS.items():
            assert (
                con.sql(
                    f"select {columns} from served_impressions where run = '{run}' order by all"
                ).fetchall()
                == rows
            )
        nearest = "select item_id::text, model_score from recommendations where run = 'nearest' order by rank"
        assert con.sql(nearest).fetchall() == [("11", -0.1), ("12", -0.4), ("13", -0.9)]
