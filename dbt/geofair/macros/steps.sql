{# Put steps together as a query. The commands do the same in warehouse/templates.py and formulas.py. #}

{# Each step of a text, as a select under its name. #}
{% macro split_steps(text) %}
    {% set steps = {} %}
    {% for name, select in modules.re.findall(geofair.constants().step_pattern, geofair.without_blank_lines(text)) %}
        {% do steps.update({name: modules.re.sub("(?m)^    ", "", select)}) %}
    {% endfor %}
    {{ return(steps) }}
{% endmacro %}

{% macro without_blank_lines(text) %}
    {{ return(modules.re.sub("(?m)^\\s*\\n", "", text)) }}
{% endmacro %}

{% macro formula(name) %}
    {{ return(geofair.split_steps(geofair.formulas())[name]) }}
{% endmacro %}

{# A WITH clause of the `wanted` steps and all that they read. A step that `text` lacks is a formula. #}
{% macro with_clause(wanted, text) %}
    {% set steps = geofair.split_steps(geofair.formulas() ~ text) %}
    {% set not_code = geofair.constants().not_code_pattern %}
    {% set seen = [] %}
    {% set ordered = [] %}
    {% for name in wanted recursive %}
        {% if name in steps and name not in seen %}
            {% do seen.append(name) %}
            {% set code = modules.re.sub(not_code, "?", steps[name]) %}
            {% do loop(modules.re.findall("\\b(?:from|join) (geofair_\\w+)", code)) %}
            {% do ordered.append(name ~ " as (\n" ~ steps[name] | indent(4, first=true) ~ "\n)") %}
        {% endif %}
    {% endfor %}
    {{ return("with " ~ ordered | join(",\n\n")) }}
{% endmacro %}

{# With --empty, tables are read without their rows, which is no fault. #}
{% macro unless_empty(fault_steps) %}
    {{ return([] if invocation_args_dict.get("empty") else fault_steps) }}
{% endmacro %}
