{# geofair_rank_weights as "log", as the P of "geometric:P", or as a list of numbers. #}
{% macro rank_weights() -%}
    {%- set given = var("geofair_rank_weights", "log") -%}
    {%- set spec = (given if given is string or given is number else given | join(",")) | string | trim | lower -%}
    {%- set geometric = spec.startswith("geometric:") -%}
    {%- set numbers = spec.removeprefix("geometric:").split(",") | map("float") | list -%}
    {%- if spec == "log" -%}
        {{ return(spec) }}
    {%- elif geometric and numbers | length == 1 and 0 < numbers[0] <= 1 -%}
        {{ return(numbers[0]) }}
    {%- elif not geometric and numbers == numbers | sort(reverse=true) and numbers[-1] > 0 -%}
        {{ return(numbers) }}
    {%- endif -%}
    {{ exceptions.raise_compiler_error(
        "geofair_rank_weights is log, geometric:P with P above 0 and at most 1, or positive numbers that never rise, not " ~ spec
    ) }}
{%- endmacro %}

{% macro deepest_rank() -%}
    {%- set weights = geofair.rank_weights() -%}
    {{ return(1000 if weights is string or weights is number else weights | length) }}
{%- endmacro %}

{# The exposure of the column `rank`, beside which `weight` is the logarithmic one. #}
{% macro rank_weight(k) -%}
    {%- set weights = geofair.rank_weights() -%}
    {%- if k is not none and not 1 <= k | int <= geofair.deepest_rank() -%}
        {{ exceptions.raise_compiler_error("k is from 1 to " ~ geofair.deepest_rank() ~ ", as far as the rank weights go, not " ~ k) }}
    {%- elif weights is string -%}
        weight
    {%- elif weights is number -%}
        {#- PostgreSQL refuses a result that is too small for a double. -#}
        exp(greatest((rank - 1) * ln(cast('{{ weights }}' as double precision)), -600))
    {%- else -%}
        cast(case rank {% for weight in weights %}when {{ loop.index }} then '{{ weight / weights[0] }}' {% endfor %}end as double precision)
    {%- endif -%}
{%- endmacro %}
