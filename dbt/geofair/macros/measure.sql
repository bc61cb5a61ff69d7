{#
    A WITH clause up to the views. `rows` are lists or, with `log`, the impressions that meet `period`.
    `count` is the log's column of counts, or "none" if each row is known to be one impression.
#}
{% macro measured(rows, run, k, log=false, period="true", refuse_unlabelled=true, count=none) %}
{#- dbt parses the package's models on any engine, even those that are not enabled. #}
{%- if not execute and not geofair.has_label_queries() %}
    {{ return("") }}
{%- endif %}
{%- do geofair.needs_label_queries("Count the impressions, and measure the counts with `geofair load-log`") %}
{%- do geofair.no_jit() %}
{%- set ids = geofair.id_types() %}
{%- set rows = "(select * from " ~ rows ~ ")" %}
{%- set fault_steps = ["geofair_group_faults", "geofair_scheme_faults", "geofair_target_faults"] %}
{#- A log has segments of its own, and the test fails for a target that meets none. #}
{%- if not log and not var("geofair_allow_empty_segments", false) %}
    {%- do fault_steps.append("geofair_segment_faults") %}
{%- endif %}
{%- if not log and var("geofair_segments", none) is not none %}
    {%- do fault_steps.append("geofair_user_faults") %}
{%- endif %}

{%- set steps %}
{{ geofair.table_steps(geofair.table_columns()) }}
{{ geofair.scheme_steps(ids) }}
{{ geofair.target_steps() }}
{{ geofair.project_segment_steps(ids, log) }}
{{ geofair.user_faults_step(ids, rows, "geofair_table_segments") }}
{{ geofair.profile_steps(geofair.unless_empty(fault_steps)) }}
{{ geofair.ratings_step(ids, "geofair_table_ratings") }}
{{ geofair.log_steps(ids, rows, k, period, count) if log else geofair.ranked_list_steps(ids, rows, k) }}
{{ geofair.checked_totals_steps(var("geofair_allow_unlabelled", false)) if refuse_unlabelled }}

geofair_runs as (
    select
        1 as run_id,
        cast({{ geofair.text(run) }} as text) as run,
        {{ "(select cast(max(rank) as integer) from geofair_impressions)" if log else k | int }} as k
),

geofair_weight_by_rank as (
    select run, rank, {{ geofair.rank_weight(k) }} as weight
    from geofair_discounts
    inner join geofair_runs on rank <= k
),

geofair_batches as (
    select distinct run_id, "day", surface, segment from geofair_impressions
),

geofair_outdated as (
    {{ geofair.no_rows(ids, ["run_id"]) | indent(4) }}
),
{% endset %}

{%- set views = ["geofair_disparity", "geofair_disparity_by_segment", "geofair_representation", "geofair_item_groups"] %}
{{ geofair.with_clause(views + ["geofair_log_days"] if log else views, steps) }}
{%- endmacro %}

{# Lists with ranks, and no impressions. #}
{% macro ranked_list_steps(ids, rows, k) %}
{% set order = {"input_order": true, "numeric_items": false, "reads_scores": false, "min_score": none} %}
{{ geofair.top_k_steps(ids, order, rows, k | int) }}
{{ geofair.traffic_steps(ids, "geofair_table_traffic" if var("geofair_traffic", none) else none) }}

geofair_impressions as (
    {{ geofair.no_rows(ids, [
        "run_id", "day", "timestamp", "user_id", "request_id", "item_id", "rank", "surface", "segment",
        "impressions", "clicks",
    ]) | indent(4) }}
),
{% endmacro %}

{# Impressions, and no lists. A row that no load would take stops the query. #}
{% macro log_steps(ids, rows, k, period, count) %}
{% set is_counted = count and count != "none" %}
{% set rows = geofair.counted_rows(rows, count) %}
{% set deepest = geofair.deepest_rank() %}
{% set day -%}
    date '1970-01-01' + cast(floor(extract(epoch from "timestamp") / 86400) as integer)
{%- endset %}
{% set message -%}
    'geofair: an impression of item ' || coalesce(item_id, 'null') || ' lacks an item, a time or a rank from 1 to {{ deepest }}'
{%- endset %}

geofair_given_log as (
    select surface, segment from {{ rows | indent(4) }} as given
),

geofair_surface_names as (
    {{ geofair.merged_names("segment", [geofair.spellings("geofair_given_log", "surface", "refers")]) | indent(4) }}
),

geofair_impressions as (
    select
        1 as run_id,
        "day",
        "timestamp",
        user_id,
        null as request_id,
        item_id,
        case
            when rank between 1 and {{ deepest }} and item_id is not null and "day" is not null then rank
            else {{ geofair.stop(message, "integer") }}
        end as rank,
        surface,
        segment,
        impressions,
        clicks
    from (
        select
            {{ day }} as "day",
            "timestamp",
            cast(user_id as text) as user_id,
            cast(item_id as text) as item_id,
            rank,
            surface_names.name as surface,
            segment_names.name as segment,
            geofair_count as impressions,
            {%- if is_counted %}
            cast(cast(clicked as text) as double precision) as clicks
            {%- else %}
            cast(cast(cast(clicked as text) as boolean) as integer) as clicks
            {%- endif %}
        from {{ rows | indent(8) }} as given
        {{ geofair.join_names("surface_names", "given.surface") | indent(8) }}
        {{ geofair.join_names("segment_names", "given.segment") | indent(8) }}
    ) as served
    where {{ period | indent(4) }}
        {% if k %}
        and (rank is null or rank <= {{ k | int }})
        {% endif %}
),

geofair_log_days as (
    -- The days and segments of the whole log, whatever the period.
    select distinct {{ day }} as "day", segment_names.name as segment
    from {{ rows | indent(4) }} as given
    {{ geofair.join_names("segment_names", "given.segment") | indent(4) }}
    {% if k %}
    where rank <= {{ k | int }}
    {% endif %}
),

geofair_top_k as (
    {{ geofair.no_rows(ids, ["run", "user_id", "item_id", "rank"]) | indent(4) }}
),

{{ geofair.traffic_steps(ids, none) }}
{% endmacro %}

{# The rows of a log that stand for any impression, each with their number as geofair_count. #}
{% macro counted_rows(rows, count) %}
{%- set not_a_count = "'geofair: item ' || item_id || ' has a count that is not a whole number from 0 up'" %}
{%- set unnamed_count -%}
    'geofair: the log has a column impressions, which is ' || impressions
    || ' in one row. Name it as the count, or set the count to none'
{%- endset -%}
(
    {%- if count == "none" %}
    select *, cast(1 as bigint) as geofair_count from {{ rows | indent(4) }} as given
    {%- elif count %}
    select
        *,
        case
            when {{ count }} > 0 and {{ count }} = floor({{ count }}) then cast({{ count }} as bigint)
            else {{ geofair.stop(not_a_count, "bigint") }}
        end as geofair_count
    from {{ rows | indent(4) }} as given
    where {{ count }} is distinct from 0
    {%- else %}
    select
        *,
        case when impressions <> 1 then {{ geofair.stop(unnamed_count, "bigint") }} else 1 end as geofair_count
    from (select *, 1 as geofair_key from {{ rows | indent(4) }} as given) as keyed
    -- This keeps the log's own column of impressions, or else supplies one.
    natural left join (select 1 as geofair_key, 1 as impressions) as defaults
    {%- endif %}
)
{%- endmacro %}

{# dbt lets a failed test stop only models that rest on all that the test reads. So this one does. #}
{% macro checked(rows) %}
{%- for name in geofair.table_columns() %}{% do var("geofair_" ~ name, none) %}{% endfor %}
select * from {{ rows }}
{% endmacro %}
