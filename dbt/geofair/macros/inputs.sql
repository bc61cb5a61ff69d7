{# The relation that a variable names, or no rows if it is not set. #}
{% macro optional(name, columns) -%}
    {%- if var(name, none) is not none -%}
        {{ var(name) }}
    {%- else -%}
        (select {% for column in columns %}cast(null as text) as {{ column }}{{ ", " if not loop.last }}{% endfor %} where false) as absent
    {%- endif -%}
{%- endmacro %}

{% macro coproductions() -%}
    {%- set rule = var("geofair_coproductions", "split") -%}
    {%- if rule not in ("split", "first") -%}
        {{ exceptions.raise_compiler_error("geofair_coproductions is split or first, not " ~ rule) }}
    {%- endif -%}
    {{ return(rule) }}
{%- endmacro %}

{% macro text(value) -%}
    '{{ value | string | replace("'", "''") }}'
{%- endmacro %}

{# One of the views, for the lists that the project's variables name. #}
{% macro view(name) %}
    {{ geofair.measured(var("geofair_lists"), var("geofair_run", "lists"), var("geofair_k", 10)) }}
    select * from {{ name }}
{% endmacro %}
