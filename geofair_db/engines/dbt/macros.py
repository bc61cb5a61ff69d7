"""Put the steps together as the macros of dbt/geofair/macros/measured.sql. They compare ids as text."""

from hashlib import sha256

from geofair_db.engines.dbt import project
from geofair_db.engines.dbt.jinja import switched
from geofair_db.engines.dbt.project import INPUTS, OWN_WAYS, SQL, TABLES
from geofair_db.limits import MAX_K
from geofair_db.policies.audit import MOST_UNLABELLED
from geofair_db.rank_weights import LOG
from geofair_db.warehouse import counting, labelling, price_table
from geofair_db.warehouse.dialects import DIALECTS, Dialect
from geofair_db.warehouse.facts import COLUMNS, Facts
from geofair_db.warehouse.formulas import formula, query
from geofair_db.warehouse.lists import PRICED_SEGMENTS, list_steps
from geofair_db.warehouse.rule import Rule
from geofair_db.warehouse.sorting import checked_lists

VIEWS = ("disparity", "disparity_by_segment", "representation", "item_groups")
_ORDERED = {"countries_first": "geofair.is_first('countries')", "groups_first": "geofair.is_first('groups')"}


def macros() -> str:
    """Return the file."""
    return f"{heading()}\n{_macros(SQL)}"


def heading() -> str:
    """Return the file's first line. Its digest is of all that the file is made from, before translation."""
    digest = sha256(_macros(None).encode()).hexdigest()[:16]
    return f"{{# Made by `python -m geofair_db.engines.dbt THIS_FILE` from {digest}. Do not edit it. #}}"


def _macros(dialect: Dialect | None) -> str:
    tables = {
        f"geofair_table_{name}": f"select * from {{{{ geofair.optional('geofair_{name}', {[*columns]}) }}}}"
        for name, columns in TABLES.items()
    }

    def written(last: str, steps: dict[str, str]) -> str:
        return query(last, tables | steps, dialect)

    reads = " ".join(f"from geofair_{view}" for view in VIEWS)
    measuring = _measuring_steps(dialect) | switched(project.label_steps, **_ORDERED)
    measuring |= switched(project.segment_steps, log="log")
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
    )
    pricing |= switched(_priced_label_steps, **_ORDERED)
    return f"""{"".join(map(_either_way, OWN_WAYS))}
{{# The steps up to the views. `rows` are lists, or with `log` the impressions that meet `period`. #}}
{{% macro measured(rows, run, k, log=false, period="true", refuse_unlabelled=true) %}}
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
{written("select * from geofair_guarded", pricing)}
{{% endmacro %}}
"""


def _either_way(name: str) -> str:
    ours, theirs = (getattr(DIALECTS[each], name).format("{{ value }}") for each in ("duckdb", "postgres"))
    return f"""
{{% macro {name}(value) -%}}
{{% if target.type == "duckdb" %}}{ours}
{{%- else %}}{theirs}{{% endif %}}
{{%- endmacro %}}
"""


def _guarded(select: str, *problems: str) -> dict[str, str]:
    """With --empty, tables are read without their rows, which is no problem."""
    found = 'select problem from geofair_faults where {{ not invocation_args_dict.get("empty") }}'
    return {"geofair_faults": "\nunion all\n".join(problems), "geofair_guarded": SQL.guarded(select, found)}


def _measuring_steps(dialect: Dialect | None) -> dict[str, str]:
    most = f'{{{{ 1 if var("geofair_allow_unlabelled", false) else {MOST_UNLABELLED} }}}}'
    shown = counting.shown_steps(SQL, formula("geofair_group_totals", dialect), most_unlabelled=most)
    unchecked = {"geofair_group_totals": "select * from geofair_tallied"}
    return {
        **project.scheme_steps(),
        **project.target_steps(),
        **_guarded(counting.PROFILES, *project.PROBLEMS, labelling.unheld("geofair_wanted_segments")),
        **switched(lambda refuse: shown if refuse else shown | unchecked, refuse="refuse_unlabelled"),
        "geofair_items": counting.ITEMS,
        "geofair_profiles": "select * from geofair_guarded",
        "geofair_outdated": INPUTS.no_rows("run_id"),
        "geofair_ratings": counting.ratings_step(INPUTS, "geofair_table_ratings"),
    }


def _slot_steps(log: bool, traffic: bool) -> dict[str, str]:
    steps = counting.weight_steps(INPUTS, MAX_K, LOG, "geofair_table_traffic")
    steps |= {} if traffic else counting.weight_steps(INPUTS, MAX_K, LOG, None)
    del steps["geofair_served_counts"]
    rows, k = "(select * from {{ rows }})", "{{ k | int }}"
    slot = ("user_id", "item_id", "rank")
    lists = f"(\n{INPUTS.no_rows(*slot)}\n)" if log else rows
    steps |= counting.top_k_steps(INPUTS, lists, 0 if log else k, ranked=True, numeric_items=False)
    served = INPUTS.no_rows(
        "run_id", "day", "timestamp", "clicked", *slot, "request_id", "surface", "segment"
    )
    steps |= project.log_steps(rows) if log else {"geofair_impressions": served}
    k = "(select cast(max(rank) as integer) from geofair_impressions)" if log else k
    return steps | {
        "geofair_batches": 'select distinct run_id, "day", surface, segment from geofair_impressions',
        "geofair_runs": f"select 1 as run_id, {{{{ geofair.text(run) }}}}::text as run, {k} as k",
        "geofair_weight_by_rank": """select run, rank, {{ geofair.rank_weight(k) }} as weight
from geofair_discounts
inner join geofair_runs on rank <= k""",
    }


_PRICES = Facts(SQL, COLUMNS.to_frame(), "geofair_table_prices")


def _priced_label_steps(countries_first: bool, groups_first: bool) -> dict[str, str]:
    return {
        **labelling.scheme_steps(_PRICES),
        **project.label_steps(countries_first, groups_first, _PRICES),
        **labelling.name_steps(_PRICES, "geofair_table_groups"),
        **labelling.segment_steps(INPUTS, "geofair_table_segments", PRICED_SEGMENTS),
        "geofair_catalogue": INPUTS.catalogue("geofair_table_catalogue", segmented=False),
    }


def _price_steps(**switches: bool) -> dict[str, str]:
    """Every number comes from the table, those of the policy too."""
    numbers = price_table.OF_FIT + price_table.OF_POLICY
    fallback = "{{ geofair.text(fallback) }}"
    rule = Rule(k=0, protect_top=0, newcomers=0, heaps=0, fallback=fallback, **switches)
    rule = price_table.from_table(rule, numbers)
    offered = "{{ geofair.offered(ties_by, scored_by, passes, loss, per_segment) }}"
    suits = f"name like 'policy: %' or name in ('{price_table.LAYOUT}', {offered})"
    return list_steps(rule, INPUTS, _PRICES, "(select * from {{ candidates }})", 0) | {
        "geofair_table_prices": "select * from {{ prices }}",
        "geofair_fit": price_table.fit_step(_PRICES, suits, numbers),
        **_guarded(checked_lists(rule, SQL), *project.PROBLEMS_OF_GROUPS),
    }
