"""Render the Jinja macros in sql/warehouse for one engine.

The dbt package holds a copy of the same macros. So they keep to the Jinja that dbt has, and they call each
other as `geofair.NAME(...)`. Three names are not in the templates, since Python and dbt each supply their
own: `engine`, `constants` and `formula`.

A macro gives an expression, a select, or some steps of a WITH clause. Steps start at the margin:

    geofair_NAME as (
        select ...
    ),

They may come in any order, and one that nothing reads is left out of the query. Blank lines are dropped, so
a Jinja tag can have a line of its own.
"""

import re
from functools import cache, partial
from importlib.resources import files
from textwrap import dedent
from types import SimpleNamespace
from typing import Any

import jinja2

from geofair_db.ingest.candidates.ranking import MAX_TIED_SHARE
from geofair_db.ingest.countries import gazetteer
from geofair_db.ingest.labels.own_labels import GAPS
from geofair_db.limits import LOWEST_SCORE
from geofair_db.policies.audit import MOST_UNLABELLED
from geofair_db.solver import log_odds, ties
from geofair_db.solver.limits import ROUNDING
from geofair_db.store.labels import BUILT_IN_BASES
from geofair_db.unlabelled import UNKNOWN
from geofair_db.warehouse import stored_rows
from geofair_db.warehouse.dialects import Dialect
from geofair_db.warehouse.formulas import NOT_CODE, formula

_STEP = r"(?ms)^(geofair_\w+) as \(\n(.*?)\n\),$"
# The name of a policy in a table of item prices opens with this. Raise it when a row changes its meaning.
_ITEM_LAYOUT = "item prices 1"
# That name leaves these settings out. Exported tables rely on them, so they cannot change.
_DEFAULT_POLICY = {
    "k": 10,
    "protect_top": 0,
    "max_changes": None,
    "passes": "both",
    "loss": "score",
    "per_segment": False,
    "scored_by": "score",
    "ties_by": "number",
    "masks": False,
}


def render(dialect: Dialect, macro: str, *arguments: Any, **named: Any) -> str:
    """Return the SQL that a macro gives."""
    text = getattr(_macros(dialect), macro)(*arguments, **named)
    return "\n".join(line for line in text.split("\n") if line.strip())


def render_steps(dialect: Dialect, macro: str, *arguments: Any, **named: Any) -> dict[str, str]:
    """Return the steps that a macro gives, each as a select under its name."""
    text = render(dialect, macro, *arguments, **named)
    return {name: dedent(select) for name, select in re.findall(_STEP, text)}


def template_files() -> dict[str, str]:
    """Return the text of each template by the name of its file."""
    paths = sorted((files("geofair_db.sql") / "warehouse").iterdir(), key=lambda path: path.name)
    return {path.name: path.read_text(encoding="utf-8") for path in paths if path.name.endswith(".sql.j2")}


@cache
def constants(dialect: Dialect) -> dict[str, Any]:
    """Return what the templates must have in common with the Python code."""
    codes = [row["country"] for row in gazetteer.countries()]
    aliases = {
        name.upper(): country
        for name, country in sorted(gazetteer.english_names().items())
        if len(name) == 2 and name.upper() not in codes
    }
    blank_names = {"scheme": [""], "group": [*GAPS, UNKNOWN], "segment": GAPS}
    return {
        "country_codes": " ".join(f"/{code}/" for code in codes),
        "country_aliases": aliases,
        "blank_countries": [dialect.constant(name.upper()) for name in (*GAPS, "xx", "zz", UNKNOWN)],
        "blank_names": {kind: list(map(dialect.constant, names)) for kind, names in blank_names.items()},
        "built_in_bases": BUILT_IN_BASES,
        "lowest_score": LOWEST_SCORE,
        "least_probability": log_odds.LEAST_PROBABILITY,
        "greatest_probability": log_odds.GREATEST_PROBABILITY,
        "log_odds_steps": log_odds.STEPS_PER_UNIT,
        "most_unlabelled": MOST_UNLABELLED,
        "max_tied_share": MAX_TIED_SHARE,
        "rounding": ROUNDING,
        "tie_modulus": ties.MODULUS,
        "step_pattern": _STEP,
        "not_code_pattern": NOT_CODE,
        "layout": stored_rows.LAYOUT,
        "item_layout": _ITEM_LAYOUT,
        "default_policy": _DEFAULT_POLICY,
        "zero_rule": stored_rows.ZERO_RULE,
        "fit_settings": stored_rows.FIT_SETTINGS,
        "policy_settings": stored_rows.POLICY_SETTINGS,
        "checksum_columns": ("run", *stored_rows.TEXT_COLUMNS),
    }


@cache
def _compiled_templates() -> list[jinja2.Template]:
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, extensions=["jinja2.ext.do"])
    return [environment.from_string(text) for text in template_files().values()]


@cache
def _macros(dialect: Dialect) -> SimpleNamespace:
    """Return what the templates know as `geofair`."""
    geofair = SimpleNamespace(
        engine=lambda: dialect,
        constants=partial(constants, dialect),
        formula=partial(formula, dialect=dialect),
    )
    for template in _compiled_templates():
        vars(geofair).update(vars(template.make_module({"geofair": geofair})))
    return geofair
