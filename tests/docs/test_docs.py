"""The examples of the manual run as written, and its reference is complete.

With GEOFAIR_REWRITE_DOCS=1, the output shown under a command is brought up to date instead of checked.
"""

import os
import re
import runpy
import shlex
from pathlib import Path

import duckdb
import pytest

from geofair_db.cli import reference
from geofair_db.cli.parser import arguments
from geofair_db.recommenders.models import MODELS
from geofair_db.store.sqltext import statements
from geofair_db.verbs import VERBS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = ["first-run", "files", "countries", "policies", "python", "home-pages", "serving"]
BLOCK = re.compile(r"^```(console|python|sql)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A command, its output, and its exit code, which must be 0 unless `echo $?` shows another.
STEP = re.compile(r"^\$ geofair (.*)\n((?:(?!\$ ).*\n)*)(\$ echo \$\?\n\d\n)?", re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{guide}.md" for guide in GUIDES)])
def test_examples_run_and_print_what_is_shown(page, geofair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("data", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)

    def command(step):
        line, shown, asked = step.groups("")
        code, out, err = geofair(*shlex.split(line))
        assert code == int(asked.split()[-1] if asked else 0), out + err
        return f"$ geofair {line}\n{out + err if shown else ''}{asked}"

    def block(found):
        kind, body = found.groups()
        if kind == "console":
            body = STEP.sub(command, body)
        elif kind == "python":
            if "import implicit" in body:
                MODELS["bpr"].load()  # Without the library, this skips the test.
            exec(body, {})
        else:
            with duckdb.connect(max(tmp_path.glob("*.duckdb"), key=os.path.getmtime), read_only=True) as con:
                assert all(con.execute(query).fetchall() for query in con.extract_statements(body))
        return f"```{kind}\n{body}```"

    text = (ROOT / page).read_text(encoding="utf-8")
    printed, blocks = BLOCK.subn(block, text)
    if os.environ.get("GEOFAIR_REWRITE_DOCS"):
        (ROOT / page).write_text(text := printed, encoding="utf-8")
    assert blocks
    assert printed == text


def test_the_month_example_ends_on_its_floor_although_its_scores_drift(tmp_path, capsys):
    main = runpy.run_path(ROOT / "examples" / "month.py")["main"]
    assert main(tmp_path) == 0
    assert "PASSED" in capsys.readouterr().out and (tmp_path / "report.html").exists()
    with duckdb.connect(tmp_path / "month.duckdb", read_only=True) as con:
        shares = "select exposure from disparity where group_name = 'Europe' and basis = 'quota'"
        (served,), (plain,) = (
            con.sql(f"{shares} and run = '{run}'").fetchall()[0] for run in ("served", "recent")
        )
    assert plain < 0.2 and served == pytest.approx(0.3, abs=0.005)


def test_the_reference_is_current_and_has_every_command_option_and_public_view():
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert page == reference.filled(page), "Run `make generated`."
    public = [name for name in statements("schema", "views") if not name.startswith("geofair_")]
    flags = {flag for verb in VERBS for flag in arguments(verb) if flag.startswith("--")}
    names = [*(verb.replace("_", "-") for verb in VERBS), *public, *flags]
    assert [name for name in names if f"`{name}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
