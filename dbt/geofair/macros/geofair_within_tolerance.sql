{# One row for each reason why lists or a log do not pass `geofair gate`. What cannot be checked has not passed. #}
{% test geofair_within_tolerance(
    model, tolerance, scheme=none, basis="items", per_segment=false, k=none, only=none, max_unlabelled=0.1, min_users=none,
    log=false, since=none, until=none, surface=none
) %}
{#- YAML reads 1e-3 as text. -#}
{%- set tolerance, max_unlabelled = tolerance | float(tolerance), max_unlabelled | float(max_unlabelled) -%}
{%- for name, share in {"tolerance": tolerance, "max_unlabelled": max_unlabelled}.items() if share is not number or not 0 <= share <= 1 -%}
    {{ exceptions.raise_compiler_error(name ~ " is a share from 0 to 1, such as 0.01, not " ~ share) }}
{%- endfor -%}
{%- if not log and (since or until or surface) -%}
    {{ exceptions.raise_compiler_error("since, until and surface go with log: true") }}
{%- endif -%}
{%- set measures = [geofair.one_of("only", only, ["visibility", "exposure"])] if only else ["visibility", "exposure"] -%}
{%- set period -%}
    true
    {%- if since %} and ("day" is null or "day" >= date {{ geofair.text(since) }}){% endif %}
    {%- if until %} and ("day" is null or "day" < date {{ geofair.text(until) }}){% endif %}
    {%- if surface %} and coalesce(surface, 'unassigned') = {{ geofair.text(surface) }}{% endif %}
{%- endset -%}
{{ geofair.measured(model, "lists", k or (var("geofair_log_k", none) if log else var("geofair_k", 10)), log, period, refuse_unlabelled=false) }},

geofair_asked as (
    {%- for name in ([scheme] if scheme is string else scheme or []) %}
    select cast({{ geofair.text(name) }} as text) as scheme {{ "union" if not loop.last }}
    {%- else %}
    -- A basis of the project's own brings its schemes.
    select scheme from geofair_own_targets where basis = {{ geofair.text(basis) }}
    union
    select 'majority' where not exists (select 1 from geofair_own_targets where basis = {{ geofair.text(basis) }})
    {%- endfor %}
),

geofair_rules as (
    select * from geofair_own_targets inner join geofair_asked using (scheme) where basis = {{ geofair.text(basis) }}
),

geofair_verdicts as (
    select
        {{ "segment" if per_segment else "cast(null as text)" }} as segment,
        scheme,
        group_name,
        disparate_visibility,
        disparate_exposure,
        case
            when unknown_share > {{ max_unlabelled }} + 1e-12 or unknown_share = 1 then 'too many slots have no label'
            {%- for measure in measures %}
            when disparate_{{ measure }} is null then 'there is no figure'
            when abs(disparate_{{ measure }}) > {{ tolerance }} + 1e-12 then 'outside the tolerance'
            {%- endfor %}
        end as problem
    from {{ "geofair_disparity_by_segment" if per_segment else "geofair_disparity" }}
    inner join geofair_asked using (scheme)
    where basis = {{ geofair.text(basis) }}
),

geofair_problems as (
    select * from geofair_verdicts where problem is not null
    union all
    select null, scheme, null, null, null, 'there are no lists, or no such scheme, basis or segments'
    from geofair_asked
    where scheme not in (select scheme from geofair_verdicts)
    {%- if per_segment %}
    union all
    select segment, null, null, null, null, 'the segment has no slots, or no traffic'
    from (
        select segment from geofair_rules where segment {{ "is not null" if log else "in (select segment from geofair_segments)" }}
        union
        select segment from geofair_list_counts where not pooled
    ) as expected
    where segment not in (select segment from geofair_verdicts)
    {%- endif %}
    {%- if min_users %}
    union all
    select null, null, null, null, null, 'there are too few users'
    where (select count(distinct user_id) from {{ "geofair_impressions" if log else "geofair_top_k" }}) < {{ min_users | int }}
    {%- endif %}
)

-- With --empty there is nothing to judge, and only the SQL is tried.
select * from geofair_problems {{ "where false" if invocation_args_dict.get("empty") }}
{% endtest %}
