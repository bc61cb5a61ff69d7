{# The relation that a variable names, or no rows if it is not set. #}
{% macro optional(name, columns) -%}
    {%- if var(name, none) is not none -%}
        {{ var(name) }}
    {%- else -%}
        (select {% for column in columns %}cast(null as text) as "{{ column }}"{{ ", " if not loop.last }}{% endfor %} where false) as absent
    {%- endif -%}
{%- endmacro %}

{% macro one_of(name, value, choices) -%}
    {%- if value not in choices -%}
        {{ exceptions.raise_compiler_error(name ~ " is " ~ choices | join(" or ") ~ ", not " ~ value) }}
    {%- endif -%}
    {{ return(value) }}
{%- endmacro %}

{% macro coproductions() -%}
    {{ return(geofair.one_of("geofair_coproductions", var("geofair_coproductions", "split"), ["split", "first"])) }}
{%- endmacro %}

{# geofair_schemes as rows. #}
{% macro own_rules() -%}
    select cast(null as text) as scheme, cast(null as text) as coproductions where false
    {%- for scheme, rule in var("geofair_schemes", {}).items() %}
    union all
    select {{ geofair.text(scheme) }}, '{{ geofair.one_of("A rule in geofair_schemes", rule, ["split", "first", "whole"]) }}'
    {%- endfor %}
{%- endmacro %}

{# Whether the table of "countries" or of "groups" is read with its column `position`. #}
{% macro is_first(table) -%}
    {%- set own = "first" in var("geofair_schemes", {}).values() and (table == "groups" or var("geofair_country_groups", none)) -%}
    {{ return(own or geofair.coproductions() == "first") }}
{%- endmacro %}

{# A value as text in SQL. It stays on one line, so that indenting the query cannot change it. #}
{% macro text(value) -%}
    {%- set escaped = namespace(text=value | string | replace("'", "''")) -%}
    {%- if geofair.engine().name in ("spark", "clickhouse", "bigquery", "snowflake") -%}
        {#- These read a backslash as an escape. #}
        {%- set escaped.text = value | string | replace("\\", "\\\\") | replace("'", "\\'") -%}
    {%- endif -%}
    {%- for line_break in (10, 11, 12, 13, 28, 29, 30, 133, 8232, 8233) -%}
        {%- set escaped.text = escaped.text | replace("%c" % line_break, "' || chr(" ~ line_break ~ ") || '") -%}
    {%- endfor -%}
    '{{ escaped.text }}'
{%- endmacro %}

{% macro texts(values) -%}
    {% for value in values %}{{ geofair.text(value) }}{{ ", " if not loop.last }}{% endfor %}
{%- endmacro %}

{# The queries that work out labels are written for two engines. #}
{% macro has_label_queries() -%}
    {{ return(geofair.engine().name in ("duckdb", "postgres")) }}
{%- endmacro %}

{# On any other, say what to do `instead`. #}
{% macro needs_label_queries(instead) -%}
    {%- if not geofair.has_label_queries() -%}
        {{ exceptions.raise_compiler_error("geofair cannot work out labels on " ~ target.type ~ ". " ~ instead) }}
    {%- endif -%}
{%- endmacro %}

{# PostgreSQL takes far longer to compile these queries than to run them. The setting ends with the node's session. #}
{% macro no_jit() -%}
    {%- if execute and target.type == "postgres" -%}
        {%- do run_query("set jit = off") -%}
    {%- endif -%}
{%- endmacro %}

{# One of the views, for the lists that the project's variables name. #}
{% macro view(name) %}
    {{ config(enabled=var("geofair_lists", none) is not none) }}
    {{ geofair.measured(var("geofair_lists", none), var("geofair_run", "lists"), var("geofair_k", 10)) }}
    select * from {{ name }}
{% endmacro %}
