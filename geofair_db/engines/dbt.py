"""Write the SQL of the dbt package from the files in sql/.

python -m geofair_db.engines.dbt dbt/geofair/macros/measured.sql
"""

import sys
from collections import ChainMap
from pathlib import Path

from geofair_db.countries import gazetteer
from geofair_db.engines.dialects import DIALECTS
from geofair_db.engines.disparity import PROFILES, ratings_step, top_k_steps
from geofair_db.engines.formulas import Formulas, query
from geofair_db.engines.inputs import Inputs
from geofair_db.engines.weighing import weight_steps
from geofair_db.limits import MAX_K
from geofair_db.rank_weights import LOG

VIEWS = ("disparity", "disparity_by_segment", "representation", "item_groups")
_OPENING = """\
{# Made from sql/labels and sql/views by `python -m geofair_db.engines.dbt THIS_FILE`. Do not edit it. #}

{# The steps up to the views. `lists` has user_id, item_id and rank. #}
{% macro measured(lists, run, k) %}
"""


def macro() -> str:
    """Return the macro. It is in PostgreSQL's dialect, which DuckDB reads too, and compares ids as text."""
    d = DIALECTS["postgres"]
    inputs = Inputs(d, d.text, d.text)
    countries = [inputs.countries("{{ var('geofair_countries') }}", ordered=first) for first in (True, False)]
    steps = PROFILES | top_k_steps(inputs, "{{ lists }}", "{{ k | int }}", ranked=True, numeric_items=False)
    steps |= weight_steps(inputs, MAX_K, LOG, None)
    steps |= {name: _by_rule(first, countries[1][name]) for name, first in countries[0].items()}
    steps |= {
        "geofair_settings": "select cast('{{ geofair.coproductions() }}' as text) as coproductions",
        "geofair_runs": "select 1 as run_id, {{ geofair.text(run) }}::text as run, {{ k | int }} as k",
        "geofair_outdated": d.rows({"run_id": "integer"}, []),
        "geofair_countries": _continents(),
        "geofair_segments": inputs.segments(_optional("segments", "user_id", "segment")),
        "geofair_catalogue": inputs.catalogue(_optional("catalogue", "item_id", "segment"), segmented=True),
        "geofair_ratings": ratings_step(inputs, _optional("ratings", "user_id", "item_id")),
        "geofair_country_groups": (
            "select distinct scheme, upper(trim(country)) as country, group_name\n"
            f"from {_optional('country_groups', 'scheme', 'country', 'group_name')}"
        ),
        "geofair_schemes": (
            "select distinct scheme, 'country' as grouped_by, cast(null as text) as coproductions\n"
            "from geofair_country_groups"
        ),
        "geofair_item_labels": d.rows(
            dict.fromkeys(("scheme", "item_id", "group_name"), d.text) | {'"position"': "integer"}, []
        ),
        "geofair_groups": "select * from geofair_scheme_groups",
        "geofair_own_targets": f"""select
    scheme,
    basis,
    nullif(cast(segment as text), '') as segment,
    group_name,
    coalesce(cast(min_share as {d.double}), 0) as min_share,
    coalesce(cast(max_share as {d.double}), 1) as max_share
from {_optional("targets", "scheme", "basis", "segment", "group_name", "min_share", "max_share")}""",
    }
    reads = " ".join(f"from geofair_{view}" for view in VIEWS)
    return _OPENING + query(reads, ChainMap(steps, Formulas(d))).removesuffix(reads) + "{% endmacro %}\n"  # type: ignore[arg-type]


def _by_rule(first: str, split: str) -> str:
    return f"{{% if geofair.coproductions() == 'first' %}}\n{first}\n{{% else %}}\n{split}\n{{% endif %}}"


def _optional(name: str, *columns: str) -> str:
    return f"{{{{ geofair.optional('geofair_{name}', {list(columns)}) }}}}"


def _continents() -> str:
    rows = [(row["country"], row["continent"]) for row in gazetteer.countries()]
    return DIALECTS["postgres"].rows({"country": "text", "continent": "text"}, rows)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(macro(), encoding="utf-8")
