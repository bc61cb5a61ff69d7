{# Each user's top k under the prices of `geofair export --prices`: user_id, item_id and rank. #}
{% macro rerank(
    candidates, prices, ties_by="number", scored_by="score", passes="both", loss="score", per_segment=false,
    far_apart=false, fallback=""
) %}
{%- if per_segment and var("geofair_segments", none) is none -%}
    {{ exceptions.raise_compiler_error("per_segment needs the variable geofair_segments") }}
{%- endif -%}
{{ geofair.priced(candidates, prices, ties_by, scored_by, passes, loss, per_segment, fallback, far_apart) }}
{% endmacro %}

{# The needs of a table of prices that this query meets. Any other stops it. #}
{% macro offered(ties_by, scored_by, passes, loss, per_segment) -%}
    {%- set offers = {
        "ties_by=" ~ ties_by: true,
        "scored_by=" ~ scored_by: true,
        "passes=" ~ passes: true,
        "loss=" ~ loss: true,
        "per_segment=" ~ ("true" if per_segment else "false"): true,
        "the column score": scored_by != "rank" or ties_by != "input",
        "the table of countries": var("geofair_countries", none),
        "schemes of countries": var("geofair_countries", none),
        "schemes of groups": var("geofair_groups", none),
        "the position of countries": geofair.is_first("countries"),
        "the position of groups": geofair.is_first("groups"),
    } -%}
    {{ geofair.texts(offers.items() | selectattr(1) | map("first") | list) }}
{%- endmacro %}
