"""Write the SQL of the dbt package from the files in sql/ and the steps of `geofair sql`.

python -m geofair_db.engines.dbt dbt/geofair/macros/measured.sql

It is in PostgreSQL's dialect, which DuckDB reads too, and compares ids as text.
"""

import sys
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from geofair_db.countries import gazetteer
from geofair_db.engines import labelling, price_table
from geofair_db.engines.dialects import DIALECTS
from geofair_db.engines.disparity import PROFILES, ratings_step, top_k_steps
from geofair_db.engines.facts import COLUMNS, Facts
from geofair_db.engines.formulas import Formulas, query
from geofair_db.engines.inputs import Inputs
from geofair_db.engines.jinja import switched
from geofair_db.engines.lists import list_steps
from geofair_db.engines.rule import Rule
from geofair_db.engines.sorting import checked_lists
from geofair_db.engines.weighing import weight_steps
from geofair_db.limits import MAX_K
from geofair_db.rank_weights import LOG

SQL = DIALECTS["postgres"]
INPUTS = Inputs(SQL, SQL.text, SQL.text)
VIEWS = ("disparity", "disparity_by_segment", "representation", "item_groups")
# The columns of each table that a variable geofair_NAME names.
TABLES = {
    "countries": ("item_id", "country", "position"),
    "groups": ("scheme", "item_id", "group_name", "position"),
    "country_groups": ("scheme", "country", "group_name"),
    "segments": ("user_id", "segment"),
    "catalogue": ("item_id", "segment"),
    "ratings": ("user_id", "item_id"),
    "traffic": ("user_id", "weight"),
    "targets": ("scheme", "basis", "segment", "group_name", "min_share", "max_share"),
}
_ORDERED = {"countries_first": "geofair.is_first('countries')", "groups_first": "geofair.is_first('groups')"}


def macros() -> str:
    """Return the file."""
    return f"{heading()}\n{_macros(Formulas(SQL))}"


def heading() -> str:
    """Return the file's first line. Its digest is of all that the file is made from, before translation."""
    digest = sha256(_macros(Formulas(SQL, translated=False)).encode()).hexdigest()[:16]
    return f"{{# Made by `python -m geofair_db.engines.dbt THIS_FILE` from {digest}. Do not edit it. #}}"


def _macros(formulas: Mapping[str, str]) -> str:
    tables = {
        f"geofair_table_{name}": f"select * from {{{{ geofair.optional('geofair_{name}', {[*columns]}) }}}}"
        for name, columns in TABLES.items()
    }
    tables["geofair_segments"] = INPUTS.segments("geofair_table_segments")
    tables["geofair_catalogue"] = INPUTS.catalogue("geofair_table_catalogue", segmented=True)

    def written(last: str, steps: dict[str, str]) -> str:
        return query(last, ChainMap(steps, tables, formulas))  # type: ignore[arg-type]

    reads = " ".join(f"from geofair_{view}" for view in VIEWS)
    measuring = _own_steps() | switched(_label_steps, **_ORDERED)
    measuring |= switched(_slot_steps, log="log", traffic="not log and var('geofair_traffic', none)")
    pricing = switched(
        _price_steps,
        by_rank="scored_by == 'rank'",
        far_apart="far_apart",
        relative="loss == 'relative'",
        input_order="ties_by == 'input'",
        numeric_items="ties_by == 'number'",
        both_passes="passes == 'both'",
        per_segment="per_segment",
        duckdb="target.type == 'duckdb'",
    )
    pricing |= switched(_priced_label_steps, **_ORDERED)
    return f"""
{{# The steps up to the views. `rows` are lists, or with `log` the impressions that meet `period`. #}}
{{% macro measured(rows, run, k, log=false, period="true") %}}
{{{{- geofair.no_jit() }}}}
{written(reads, measuring).removesuffix(reads)}{{% endmacro %}}

{{# dbt lets a failed test stop only models that rest on all that the test reads. So this one does. #}}
{{% macro checked(rows) %}}
{{%- for name in {[*TABLES]} %}}{{% do var("geofair_" ~ name, none) %}}{{% endfor %}}
select * from {{{{ rows }}}}
{{% endmacro %}}

{{# The lists that a table of prices gives. #}}
{{% macro priced(candidates, prices, ties_by, scored_by, passes, loss, per_segment, fallback, far_apart) %}}
{{{{- geofair.no_jit() }}}}
{written("select * from geofair_checked", pricing)}
{{% endmacro %}}
"""


def _label_steps(countries_first: bool, groups_first: bool, facts: Facts | None = None) -> dict[str, str]:
    gap, known = (facts.has(kind, "code") if facts else "false" for kind in ("no_country", "label"))
    steps = INPUTS.countries("geofair_table_countries", ordered=countries_first, gap=gap)
    steps |= INPUTS.groups("geofair_table_groups", None, ordered=groups_first, known=known)
    others = facts.select("item", {"item_id": ("name", SQL.text)}) if facts else None
    return steps | labelling.listing_steps(steps, INPUTS, "geofair_table_countries", others)


def _own_steps() -> dict[str, str]:
    """Return what the loaders would have stored of the project's schemes and targets."""
    continents = [(row["country"], row["continent"]) for row in gazetteer.countries()]
    return PROFILES | {
        "geofair_settings": "select cast('{{ geofair.coproductions() }}' as text) as coproductions",
        "geofair_outdated": SQL.rows({"run_id": "integer"}, []),
        "geofair_countries": SQL.rows({"country": SQL.text, "continent": SQL.text}, continents),
        "geofair_ratings": ratings_step(INPUTS, "geofair_table_ratings"),
        "geofair_country_groups": (
            "select distinct scheme, upper(trim(country)) as country, group_name\n"
            "from geofair_table_country_groups"
        ),
        "geofair_schemes": """select distinct scheme, grouped_by, {{ geofair.own_rule() }} as coproductions
from (
    select scheme, 'country' as grouped_by from geofair_country_groups
    union all
    select scheme, 'item' as grouped_by from geofair_item_labels
) as schemes""",
        "geofair_groups": "select * from geofair_scheme_groups",
        "geofair_own_targets": f"""select
    scheme,
    basis,
    nullif(cast(segment as text), '') as segment,
    group_name,
    coalesce(cast(min_share as {SQL.double}), 0) as min_share,
    coalesce(cast(max_share as {SQL.double}), 1) as max_share
from geofair_table_targets""",
    }


def _slot_steps(log: bool, traffic: bool) -> dict[str, str]:
    steps = weight_steps(INPUTS, MAX_K, LOG, "geofair_table_traffic")
    steps |= {} if traffic else weight_steps(INPUTS, MAX_K, LOG, None)
    del steps["geofair_served_counts"]
    rows, k = "(select * from {{ rows }})", "{{ k | int }}"
    slot = {"user_id": SQL.text, "item_id": SQL.text, "rank": "integer"}
    lists = f"(\n{SQL.rows(slot, [])}\n)" if log else rows
    steps |= top_k_steps(INPUTS, lists, 0 if log else k, ranked=True, numeric_items=False)
    served = SQL.rows(
        {"run_id": "integer", '"day"': "date", '"timestamp"': "timestamp", "clicked": "boolean", **slot}
        | dict.fromkeys(("request_id", "surface", "segment"), SQL.text),
        [],
    )
    if log:
        served = INPUTS.impressions(rows, "{{ geofair.deepest_rank() }}")
        served += "\nwhere {{ period }}{% if k %} and (rank is null or rank <= {{ k | int }}){% endif %}"
    k = "(select cast(max(rank) as integer) from geofair_impressions)" if log else k
    return steps | {
        "geofair_impressions": served,
        "geofair_batches": 'select distinct run_id, "day", surface, segment from geofair_impressions',
        "geofair_runs": f"select 1 as run_id, {{{{ geofair.text(run) }}}}::text as run, {k} as k",
        "geofair_weight_by_rank": """select run, rank, {{ geofair.rank_weight(k) }} as weight
from geofair_discounts
inner join geofair_runs on rank <= k""",
    }


_PRICES = Facts(SQL, COLUMNS.to_frame(), "geofair_table_prices")


def _priced_label_steps(countries_first: bool, groups_first: bool) -> dict[str, str]:
    return labelling.scheme_steps(_PRICES) | _label_steps(countries_first, groups_first, _PRICES)


def _price_steps(duckdb: bool, **switches: bool) -> dict[str, str]:
    """Every number comes from the table, those of the policy too."""
    own, numbers = DIALECTS["duckdb" if duckdb else "postgres"], price_table.OF_FIT + price_table.OF_POLICY
    d = replace(SQL, from_hex=own.from_hex, scatter=own.scatter)
    fallback = "{{ geofair.text(fallback) }}"
    rule = Rule(k=0, protect_top=0, newcomers=0, heaps=0, fallback=fallback, **switches)
    rule = price_table.from_table(rule, numbers)
    offered = "{{ geofair.offered(ties_by, scored_by, passes, loss, per_segment) }}"
    suits = f"name like 'policy: %' or name in ('{price_table.LAYOUT}', {offered})"
    return list_steps(rule, replace(INPUTS, dialect=d), _PRICES, "(select * from {{ candidates }})", 0) | {
        "geofair_table_prices": "select * from {{ prices }}",
        "geofair_fit": price_table.fit_step(_PRICES, suits, numbers),
        "geofair_checked": checked_lists(rule, d),
    }


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(macros(), encoding="utf-8")
