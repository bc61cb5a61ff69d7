"""Each of our results can be set in LaTeX, and the steps of a frontier drawn."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import geofair_db
from geofair_db import InputError, to_latex, to_svg
from geofair_db.report import latex, trade_off
from tests.onecall.experiment import generate, in_pandas, ndcg_by_user, ratings_of, shares, table_of

WORLD = generate(6)
SVG = "{http://www.w3.org/2000/svg}"
needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler"
)


@pytest.fixture(scope="module")
def results():
    groups = {item: "Hà Nội" if name == "head" else "Þór" for item, name in WORLD.groups.items()}
    with geofair_db.connect(":memory:") as db:
        db.load_groups(table_of(groups, "group_name"), scheme="100%")
        db.load_segments(table_of({user: f"s_{user % 2}" for user in range(80)}, "segment", "user_id"))
        db.load_ratings(ratings_of(WORLD.test), part="test")
        db.load_candidates(WORLD.arrays(), run="a&b")
        repair = db.rerank("a&b", into="fair")
        return {
            "repair": repair,
            "outcomes": repair.outcomes,
            "compare": db.compare("a&b", "fair", per_segment=True),
            "measure": db.measure(),
            "margins": db.measure(per_segment=True, margins=True),
            "frontier": db.frontier("a&b", steps=2),
            "runs": db.runs(),
        }


def cells_of(tex):
    """Return each row of figures as a mapping from its headings, with numbers as floats."""
    rows = []
    for body in re.findall(r"\\toprule\n(.*?)\\bottomrule", tex, re.DOTALL):
        headings, *lines = [
            line.removesuffix(r" \\").split(" & ") for line in body.splitlines() if "&" in line
        ]
        for line in lines:
            numbers = [re.match(r"\$(-?[\d.]+)", cell) for cell in line]
            values = [float(found[1]) if found else cell for found, cell in zip(numbers, line, strict=True)]
            rows.append(dict(zip(headings, values, strict=True)))
    return rows


def test_tables_hold_the_figures_of_a_loop():
    plain = WORLD.arrays()[0][:, :10].tolist()
    given = {"groups": WORLD.groups, "test": WORLD.test}
    repaired = geofair_db.repair(WORLD.arrays(), **given)
    before, after = (np.round(shares(each, WORLD.groups, "head"), 4) for each in (plain, repaired.lists))
    ndcg = [round(np.mean([*ndcg_by_user(each, WORLD.test).values()]), 4) for each in (plain, repaired.lists)]

    _, head = cells_of(to_latex(geofair_db.measure(in_pandas(WORLD.frame()), groups=WORLD.groups)))
    assert [head[name] for name in ("Group", "Target", "Visibility", "Exposure")] == ["head", 0.2, *before]
    head, _, cost = cells_of(to_latex(repaired))
    assert [head[f"{name} {when}"] for when in ("before", "after") for name in ("Vis.", "Exp.")] == [
        *before,
        *after,
    ]
    assert [cost["NDCG before"], cost["NDCG after"]] == ndcg
    steps = geofair_db.frontier(WORLD.arrays(), steps=1, **given)
    rows = cells_of(to_latex({"one": steps, "two": steps}))
    assert [(row["Run"], row["NDCG"]) for row in rows] == [
        (run, each) for run in ("one", "two") for each in ndcg
    ]
    assert rows[0]["Exp. gap"] == pytest.approx(before[1] - 0.2)


@pytest.mark.parametrize("name", ["outcomes", "compare", "measure", "margins", "frontier", "runs"])
def test_pandas_and_a_saved_csv_give_the_same_table(results, name):
    rows = results[name]
    saved = pl.read_csv(rows.drop("schemes", strict=False).write_csv().encode())
    assert to_latex(in_pandas(rows)) == to_latex(saved) == to_latex(rows)
    assert cells_of(to_latex(rows))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda results: WORLD.frame(), "takes the result of compare or measure or frontier"),
        (lambda results: in_pandas(results["measure"].drop("exposure")), 'of measure, .* need "exposure"'),
        (lambda results: results["compare"].clear(), "has no rows"),
        (
            lambda results: results["compare"].filter(metric="ndcg").with_columns(metric=pl.lit("x")),
            "None of",
        ),
        (lambda results: pl.concat([results["compare"]] * 2), "one comparison at a time"),
        (lambda results: {"a": results["frontier"], "b": results["repair"]}, "results of one kind"),
        (lambda results: {"a": results["measure"]}, "each of them for one run"),
        (lambda results: np.zeros((2, 2)), "not a ndarray"),
    ],
)
def test_any_other_table_is_refused(results, spoil, words):
    with pytest.raises(InputError, match=words):
        to_latex(spoil(results))


def test_a_long_table_goes_on_in_another_and_loses_no_row():
    tex = latex.table("Long.", ["a", "b"], [[latex.number(row, 0), "x"] for row in range(100)])
    assert [row["a"] for row in cells_of(tex)] == list(range(100))
    assert tex.count("Continued.") == 2


@needs_latex
@pytest.mark.parametrize("fonts", ["", r"\usepackage[T1]{fontenc}\usepackage{lmodern}"])
def test_pdflatex_compiles_every_table_and_each_letter_that_gets_no_warning(results, tmp_path, fonts):
    letters = [latex.text(chr(code)) for code in [*range(0xA1, 0x250), *range(0x1E00, 0x2030)]]
    letters = [each for each in letters if not latex.table("", [""], [[each]]).startswith("%")]
    assert len(letters) > 400
    body = "\n\n".join([*map(to_latex, results.values()), "\n".join(letters)])
    document = (
        rf"\documentclass{{article}}{fonts}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    (tmp_path / "a.tex").write_text(document, encoding="utf-8")
    subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL
    )
    if fonts:  # Without them, some letters are pictures.
        printed = subprocess.check_output(["pdftotext", "a.pdf", "-"], cwd=tmp_path, encoding="utf-8")
        assert all(name in printed for name in ("Þór", "Hà Nô", "a&b", "100%", "s_1"))


def test_a_table_says_when_it_needs_another_engine():
    tex = to_latex(geofair_db.measure(np.array([[1, 2]]), groups={1: "東京", 2: "Hải"}, k=2))
    assert tex.startswith("% Use XeLaTeX or LuaLaTeX, with a font that has: ả 京 東\n")
    assert latex.text("Ha\u0300") == "Hà"


def curves_in(svg):
    """Return each panel's lines, read back through the labels of its axes."""
    panels = []
    for panel in ElementTree.fromstring(svg).findall(f"{SVG}g[@class='panel']"):
        scales = []
        for name in "xy":
            ticks = panel.findall(f"{SVG}text[@class='{name}']")
            scales.append(
                np.polyfit([float(tick.get(name)) for tick in ticks], [float(tick.text) for tick in ticks], 1)
            )
        lines = [
            np.array([point.split(",") for point in line.get("points").split()], float)
            for line in panel.iter(f"{SVG}polyline")
        ]
        panels.append(
            [np.column_stack([np.polyval(scales[n], line[:, n]) for n in (0, 1)]) for line in lines]
        )
    return panels


def test_the_chart_puts_each_step_at_its_gap_and_its_ndcg(results):
    steps = results["frontier"]
    wanted = np.array(
        [[max(row[:2]), row[2]] for row in steps["visibility_gap", "exposure_gap", "ndcg"].rows()]
    )
    halved = pl.concat([steps.with_columns(pl.col("ndcg") / 2), steps.with_columns(basis=pl.lit("other"))])
    chart = to_svg({"<Þór>": in_pandas(steps.reverse()), "B": halved})
    (first, second), (third,) = curves_in(chart)
    for curve, scale in ((first, 1), (second, 0.5), (third, 1)):
        assert curve == pytest.approx(wanted * [1, scale], abs=1e-4)
    assert chart.isascii() and chart._repr_svg_() == chart
    assert {"<Þór>", "B", "NDCG", "Scheme: 100%, basis: other"} <= set(
        ElementTree.fromstring(chart).itertext()
    )


def test_without_ndcg_the_chart_shows_new_items_and_never_mixes_the_two(results):
    steps = geofair_db.frontier(WORLD.arrays(), groups=WORLD.groups, steps=2)
    [[curve]] = curves_in(to_svg(steps))
    assert curve[:, 1] == pytest.approx(steps["mean_new_items"].to_numpy(), abs=1e-3)
    with pytest.raises(InputError, match='no NDCG for "b"'):
        to_svg({"a": results["frontier"], "b": steps})
    with pytest.raises(InputError, match="have the same name"):
        to_svg(pl.concat([steps, steps]))
    with pytest.raises(InputError, match="takes the result of frontier"):
        to_svg(results["compare"])


def test_bars_show_the_spread_and_a_chart_of_nothing_is_still_a_file():
    point = {"name": "a", "panel": "p", "x": [0.3], "y": 0.5, "x_spread": 0.1, "y_spread": 0.25}
    svg = ElementTree.fromstring(trade_off.drawn(pl.DataFrame(point), "NDCG"))
    at = {
        (tick.get("class"), tick.text): tick.get(tick.get("class"))
        for tick in svg.iterfind(".//*[@class][@x]")
    }
    across, _ = (bar.get("d") for bar in svg.iterfind(".//*[@class='bar']"))
    assert across == f"M{at['x', '0.2']} {at['y', '0.5']}H{at['x', '0.4']}"
    assert curves_in(trade_off.drawn(pl.DataFrame(point).clear(), "NDCG")) == []
