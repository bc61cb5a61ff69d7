{#
    Each user's top k: user_id, item_id and rank. Pass the table of `geofair export --prices` as `prices`, or that
    of `geofair export --item-prices` as `item_prices`. The arguments after that one go only with it.
#}
{% macro rerank(
    candidates, prices=none, ties_by="number", scored_by="score", passes="both", loss="score", per_segment=false,
    far_apart=false, fallback="", item_prices=none, segments=none, k=none, protect_top=none, max_changes=none,
    masks=none
) %}
{%- set policy = {
    "ties_by": ties_by, "scored_by": scored_by, "passes": passes, "loss": loss, "per_segment": per_segment,
} %}
{%- set item_policy = {"k": k, "protect_top": protect_top, "max_changes": max_changes, "masks": masks} %}
{%- if (prices is none) == (item_prices is none) %}
    {{ exceptions.raise_compiler_error("geofair.rerank needs either prices or item_prices") }}
{%- endif %}

{%- for name, value in dict(item_policy, segments=segments).items() if value is not none and item_prices is none %}
    {{ exceptions.raise_compiler_error(name ~ " goes with item_prices. With prices, it comes from a table or a variable") }}
{%- endfor %}
{%- for name, value in item_policy.items() %}
    {%- do policy.update({name: geofair.constants().default_policy[name] if value is none else value}) %}
{%- endfor %}

{%- if item_prices is none %}
{{ geofair.rerank_by_labels(candidates, prices, ties_by, scored_by, passes, loss, per_segment, far_apart, fallback) }}
{%- else %}
{{ geofair.rerank_by_item_prices(candidates, item_prices, segments, policy, fallback) }}
{%- endif %}
{% endmacro %}

{# The short query, in the dialect of the adapter. It takes the prices of any scheme. #}
{% macro rerank_by_item_prices(candidates, item_prices, segments, policy, fallback) %}
{%- set segments = var("geofair_segments", none) if segments is none and policy.per_segment else segments %}
{%- if policy.per_segment and segments is none -%}
    {{ exceptions.raise_compiler_error("per_segment needs the argument segments") }}
{%- endif %}
{%- do geofair.no_jit() %}

{#- Under --empty a relation is a subquery with a name, which can take no other. #}
{%- set tables = {
    "candidates": "(select * from " ~ candidates ~ ")",
    "segments": "(select * from " ~ segments ~ ")",
    "prices": "geofair_table_prices",
} %}
{%- set policy_test = "not like " ~ geofair.text(geofair.policy_name(policy) ~ "%") %}
{%- set fallback = geofair.text(fallback) if fallback else none %}
{%- set steps %}
geofair_table_prices as (
    select * from {{ item_prices | string | indent(4) }}
),

{{ geofair.item_price_query_steps(policy, tables, policy_test, fallback, not invocation_args_dict.get("empty")) }}
{% endset %}

{{ geofair.with_clause(["geofair_checked_lists", "geofair_score_faults"], steps) }}

{{ geofair.without_blank_lines(geofair.item_price_query_select(policy)) }}
{% endmacro %}

{# The query that works out the items' groups from the project's variables. #}
{% macro rerank_by_labels(candidates, prices, ties_by, scored_by, passes, loss, per_segment, far_apart, fallback) %}
{%- do geofair.needs_label_queries("Pass the table of `geofair export --item-prices` as item_prices") %}
{%- if per_segment and var("geofair_segments", none) is none -%}
    {{ exceptions.raise_compiler_error("per_segment needs the variable geofair_segments") }}
{%- endif %}
{%- do geofair.no_jit() %}

{#- The fields of RerankSpec in warehouse/specs.py. Every number comes from the table, those of the policy too. #}
{%- set spec = {
    "by_rank": scored_by == "rank",
    "input_order": ties_by == "input",
    "numeric_items": ties_by == "number",
    "reads_scores": scored_by != "rank" or ties_by != "input",
    "both_passes": passes == "both",
    "relative": loss == "relative",
    "log_odds": loss == "log-odds",
    "per_segment": per_segment,
    "fallback": geofair.text(fallback),
    "far_apart": far_apart,
    "tie_falls_with_rank": true,
    "needs_plain_rank": true,
    "keeps_plain_lists": false,
    "buckets": "(select heaps from geofair_fit)",
} %}
{%- set settings = geofair.constants().fit_settings + geofair.constants().policy_settings %}
{%- for name in settings %}
    {%- do spec.update({name: "(select " ~ name ~ " from geofair_fit)"}) %}
{%- endfor %}

{%- set offered = geofair.offered(ties_by, scored_by, passes, loss, per_segment, spec.reads_scores) %}
{%- set labels = geofair.label_tables(["geofair_other_items"]) %}
{%- set stored = {"table": "geofair_table_prices", "constant_kinds": []} %}
{%- set candidates = "(select * from " ~ candidates ~ ")" %}
{%- set steps %}
geofair_table_prices as (
    select * from {{ prices | string | indent(4) }}
),

{{ geofair.table_steps(["countries", "groups", "segments", "catalogue"]) }}
{{ geofair.fit_step(stored.table, settings, offered, any_policy=true) }}
{{ geofair.list_steps(spec, geofair.id_types(), candidates, labels, "geofair_table_segments", stored) }}
{% endset %}

{%- set score_faults = ["geofair_score_faults"] if spec.log_odds else [] %}
{%- set user_faults = ["geofair_user_faults"] if per_segment else [] %}
{%- set fault_steps = geofair.unless_empty(["geofair_id_faults", "geofair_group_faults"] + user_faults + score_faults) %}
{{ geofair.with_clause(["geofair_checked_lists"] + fault_steps, steps) }}

{{ geofair.without_blank_lines(geofair.lists_select(fault_steps)) }}
{% endmacro %}

{# As SQL, the needs of a table of prices that this query meets. Any other stops it. #}
{% macro offered(ties_by, scored_by, passes, loss, per_segment, reads_scores) %}
    {% set offers = {
        geofair.constants().layout: true,
        geofair.constants().zero_rule: true,
        "ties_by=" ~ ties_by: true,
        "scored_by=" ~ scored_by: true,
        "passes=" ~ passes: true,
        "loss=" ~ loss: true,
        "per_segment=" ~ ("true" if per_segment else "false"): true,
        "the column score": reads_scores,
        "the table of countries": var("geofair_countries", none),
        "schemes of countries": var("geofair_countries", none),
        "schemes of groups": var("geofair_groups", none),
        "the position of countries": geofair.is_first("countries"),
        "the position of groups": geofair.is_first("groups"),
    } %}
    {% set offered = [] %}
    {% for need, is_met in offers.items() if is_met %}
        {% do offered.append(geofair.text(need)) %}
    {% endfor %}
    {{ return(offered) }}
{% endmacro %}
