"""The notebook runs, and gives the outputs that it holds.

To refresh them, run `jupyter execute --inplace examples/notebook.ipynb`. This test needs no Jupyter.
"""

import ast
import json
import re
from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parents[2] / "examples" / "notebook.ipynb"
NUMBER = re.compile(r"[-+]?\d[\d,]*(?:\.\d+)?")


def run_cell(source, names):
    """Run a cell as Jupyter does, and return the value of its last line."""
    *statements, last = ast.parse(source).body
    if not isinstance(last, ast.Expr):
        exec(source, names)
        return None
    exec(compile(ast.Module(statements, []), NOTEBOOK.name, "exec"), names)
    return eval(compile(ast.Expression(last.value), NOTEBOOK.name, "eval"), names)


def shown(value):
    if value is None:
        return ""
    return value._repr_svg_() if hasattr(value, "_repr_svg_") else value._repr_html_()


def stored(cell):
    forms = [output.get("data", output) for output in cell["outputs"]]
    return "".join(
        "".join(form.get("image/svg+xml") or form.get("text/html") or form["text"]) for form in forms
    )


def words_and_numbers(text):
    numbers = [float(number.replace(",", "")) for number in NUMBER.findall(text)]
    return NUMBER.sub("#", text).split(), numbers


def test_the_notebook_gives_the_outputs_that_it_holds(monkeypatch, capsys):
    monkeypatch.chdir(NOTEBOOK.parent)
    cells = json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]
    names = {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        value = run_cell("".join(cell["source"]), names)
        words, numbers = words_and_numbers(capsys.readouterr().out + shown(value))
        stored_words, stored_numbers = words_and_numbers(stored(cell))
        assert words == stored_words
        # Another machine's linear algebra may round the last digit the other way.
        assert numbers == pytest.approx(stored_numbers, rel=1e-3, abs=2e-4)

    in_tail = [names["groups"][item] == "tail" for row in names["by_popularity"].lists for item in row]
    assert sum(in_tail) / len(in_tail) == pytest.approx(0.3, abs=0.001)
    assert names["chart"].count("<polyline") == 4
