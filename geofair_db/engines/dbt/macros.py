"""Write dbt/geofair/macros/generated.sql.

It holds the templates of sql/warehouse as they are, and macros for what Python gives them in a command: the
engine's entry, the constants and the formulas. The package's other macros are written by hand.
"""

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

from geofair_db.ingest.countries import gazetteer
from geofair_db.store.sqltext import statements
from geofair_db.warehouse import templates
from geofair_db.warehouse.dialects import DIALECTS
from geofair_db.warehouse.formulas import formula, formulas, step_text, steps_read

GENERATED_FILE = Path("dbt/geofair/macros/generated.sql")
# DuckDB reads what is written for PostgreSQL, so one copy of the formulas and constants serves both.
POSTGRES = DIALECTS["postgres"]
# The adapters whose type is not the name of their dialect.
SAME_LANGUAGE = {"athena": "trino", "databricks": "spark"}
# The package has the formulas of these views, of sql/labels, and of all that they read.
VIEWS = (
    "geofair_disparity",
    "geofair_disparity_by_segment",
    "geofair_representation",
    "geofair_item_groups",
    "geofair_discounts",
)
# It has steps of its own in place of these views.
REPLACED = ("geofair_top_k", "geofair_weight_by_rank", "geofair_weight_by_user")


def macros() -> str:
    """Return the file."""
    return f"{heading()}\n{_body(lambda name: formula(name, POSTGRES))}"


def heading() -> str:
    """Return the file's first line, with a digest of all that the file is made from.

    The digest is taken before translation, whose output differs between versions of sqlglot.
    """
    digest = sha256(_body(formulas().__getitem__).encode()).hexdigest()[:16]
    return f"{{# Made by `python -m geofair_db.engines.dbt` from {digest}. Do not edit it. #}}"


def _as_jinja(value: object) -> str:
    """Return a value as a literal of Jinja, which is JSON but for its name of null."""
    return re.sub(r"(?m): null(,?)$", r": none\1", json.dumps(value, indent=4))


def _body(formula_text: Callable[[str], str]) -> str:
    copies = [f"{{# sql/warehouse/{name} #}}\n\n{text}" for name, text in templates.template_files().items()]
    engines = {name: asdict(dialect) for name, dialect in DIALECTS.items()}
    continents = POSTGRES.rows(
        {"country": POSTGRES.text, "continent": POSTGRES.text},
        [(row["country"], row["continent"]) for row in gazetteer.countries()],
    )
    names = steps_read([*VIEWS, *statements("labels")], dict.fromkeys(REPLACED, ""))
    selects = {"geofair_countries": continents}
    selects |= {name: formula_text(name) for name in sorted(names) if name not in REPLACED}
    steps = "\n\n".join(f"{step_text(name, select)}," for name, select in selects.items())
    return f"""
{{% macro engine() %}}
{{% set engines = {_as_jinja(engines)} %}}
{{% set same_language = {json.dumps(SAME_LANGUAGE)} %}}
{{{{ return(engines.get(same_language.get(target.type, target.type), engines.postgres)) }}}}
{{% endmacro %}}

{{% macro constants() %}}
{{% set constants = {_as_jinja(templates.constants(POSTGRES))} %}}
{{{{ return(constants) }}}}
{{% endmacro %}}

{chr(10).join(copies)}
{{# The formulas of sql/labels and sql/views, as steps. #}}
{{% macro formulas() %}}
{steps}
{{% endmacro %}}
"""
