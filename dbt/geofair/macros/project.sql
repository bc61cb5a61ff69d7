{# Steps that give what the loaders would store of a project's tables, and find what they would refuse. #}

{# Ids are compared as text. #}
{% macro id_types() %}
    {{ return({"item": geofair.engine().text, "user": geofair.engine().text}) }}
{% endmacro %}

{# The columns of each table that a variable geofair_NAME can name. #}
{% macro table_columns() %}
    {{ return({
        "countries": ["item_id", "country", "position"],
        "groups": ["scheme", "item_id", "group_name", "position"],
        "country_groups": ["scheme", "country", "group_name"],
        "segments": ["user_id", "segment"],
        "catalogue": ["item_id", "segment"],
        "ratings": ["user_id", "item_id"],
        "traffic": ["user_id", "weight"],
        "targets": ["scheme", "basis", "segment", "group_name", "min_share", "max_share"],
    }) }}
{% endmacro %}

{# A step geofair_table_NAME for each of these tables. #}
{% macro table_steps(names) %}
{% for name in names %}
geofair_table_{{ name }} as (
    select * from {{ geofair.optional("geofair_" ~ name, geofair.table_columns()[name]) | indent(4) }}
),
{% endfor %}
{% endmacro %}

{# The fields of LabelTables in warehouse/labelling.py. #}
{% macro label_tables(other_item_tables) %}
    {{ return({
        "countries": "geofair_table_countries",
        "groups": "geofair_table_groups",
        "catalogue": "geofair_table_catalogue",
        "countries_have_position": geofair.is_first("countries"),
        "groups_have_position": geofair.is_first("groups"),
        "only_scheme": none,
        "other_item_tables": other_item_tables,
        "reads_every_scheme": true,
        "keeps_labels_whole": var("geofair_keep_labels_whole", false),
    }) }}
{% endmacro %}

{# The project's schemes, their groups, and the items' labels. #}
{% macro scheme_steps(ids) %}
{{ geofair.item_country_steps(ids, geofair.label_tables([])) }}
{{ geofair.item_group_steps(ids, geofair.label_tables([])) }}

geofair_settings as (
    select cast('{{ geofair.coproductions() }}' as text) as coproductions
),

geofair_own_rules as (
    {{ geofair.own_rules() }}
),

geofair_scheme_names as (
    {{ geofair.merged_names("scheme", [
        geofair.spellings("geofair_own_rules", "scheme", "stored"),
        geofair.spellings("geofair_table_groups", "scheme", "defines"),
        geofair.spellings("geofair_table_country_groups", "scheme", "defines"),
    ]) | indent(4) }}
),

geofair_group_names as (
    {{ geofair.merged_names("group", [
        geofair.spellings("geofair_given_groups", "group_name", "defines", by_scheme=true),
        geofair.spellings("geofair_given_country_groups", "group_name", "defines", by_scheme=true),
    ]) | indent(4) }}
),

geofair_given_country_groups as (
    select scheme_names.name as scheme, country, group_name
    from (
        {{ geofair.country_codes("geofair_table_country_groups", {"scheme": "scheme", "group_name": "group_name"}) | indent(8) }}
    ) as given
    {{ geofair.join_names("scheme_names", "given.scheme") | indent(4) }}
),

geofair_country_groups as (
    select distinct scheme, country, group_names.name as group_name
    from geofair_given_country_groups as given
    {{ geofair.join_names("group_names", "given.group_name", "given.scheme") | indent(4) }}
),

geofair_schemes as (
    select scheme, grouped_by, coproductions
    from (
        select scheme, 'country' as grouped_by from geofair_country_groups
        union
        select scheme, 'item' as grouped_by from geofair_item_labels
    ) as schemes
    left join geofair_own_rules using (scheme)
),

geofair_groups as (
    select * from geofair_scheme_groups
),

geofair_scheme_faults as (
    select 'a row of geofair_country_groups lacks a scheme, a country or a group' as fault
    from geofair_country_groups
    where scheme || country || group_name is null
    union all
    select country || ' is in several groups of scheme ' || scheme
    from geofair_country_groups
    group by scheme, country
    having count(*) > 1
    union all
    select 'there are two schemes named ' || scheme
    from geofair_scheme_rules
    group by scheme
    having count(*) > 1
),
{% endmacro %}

{# The project's targets, each with the `fault` for which a load would refuse it. #}
{% macro target_steps() %}
geofair_target_scheme_names as (
    {{ geofair.merged_names("scheme", [
        geofair.spellings("geofair_scheme_rules", "scheme", "stored"),
        geofair.spellings("geofair_table_targets", "scheme", "refers"),
    ]) | indent(4) }}
),

geofair_basis_names as (
    {{ geofair.merged_names("scheme", [geofair.spellings("geofair_table_targets", "basis", "defines")]) | indent(4) }}
),

geofair_given_targets as (
    select
        target_scheme_names.name as scheme,
        basis_names.name as basis,
        segment_names.name as segment,
        group_name,
        coalesce(cast(min_share as double precision), 0) as min_share,
        coalesce(cast(max_share as double precision), 1) as max_share
    from geofair_table_targets as given
    {{ geofair.join_names("target_scheme_names", "given.scheme") | indent(4) }}
    {{ geofair.join_names("basis_names", "given.basis") | indent(4) }}
    {{ geofair.join_names("segment_names", "given.segment") | indent(4) }}
),

geofair_target_group_names as (
    {{ geofair.merged_names("group", [
        geofair.spellings("geofair_scheme_countries", "group_name", "stored", by_scheme=true),
        geofair.spellings("geofair_item_labels", "group_name", "stored", by_scheme=true),
        geofair.spellings("geofair_given_targets", "group_name", "refers", by_scheme=true),
    ]) | indent(4) }}
),

geofair_own_targets as (
    select
        scheme,
        basis,
        segment,
        name as group_name,
        min_share,
        max_share,
        concat(group_name, ' in scheme ', scheme) as named,
        case
            when scheme is null or scheme not in (select scheme from geofair_scheme_rules)
                then 'names no scheme of the project'
            when basis is null or lower(basis) in ({{ geofair.texts(geofair.constants().built_in_bases) }})
                then 'needs a basis with a name of its own'
            when name is null or not is_defined and (name <> 'rest' or scheme in ('continent', 'country'))
                then 'names no group of that scheme'
            when not (0 <= min_share and min_share <= max_share and max_share <= 1)
                then 'needs a floor and a cap from 0 to 1, in that order'
            when count(*) over (partition by scheme, basis, segment, name) > 1
                then 'is given twice'
        end as fault
    from geofair_given_targets as given
    {{ geofair.join_names("target_group_names", "given.group_name", "given.scheme") | indent(4) }}
),

geofair_target_faults as (
    select 'the target for ' || named || ' ' || fault as fault
    from geofair_own_targets
    where fault is not null
),
{% endmacro %}

{# The segments of the users and of the catalogue, and those of a `log`. #}
{% macro project_segment_steps(ids, log) %}
{% set referring = ["geofair_table_targets", "geofair_table_catalogue"] + (["geofair_given_log"] if log else []) %}
{{ geofair.segment_steps(ids, "geofair_table_segments", geofair.no_rows(ids, ["segment"]), referring) }}
{{ geofair.catalogue_step(ids, "geofair_table_catalogue", by_segment=true) }}

geofair_segment_faults as (
    {{ geofair.empty_segment_faults(
        "select name as segment from geofair_segment_names where exists (select 1 from geofair_segments)"
    ) | indent(4) }}
),
{% endmacro %}
