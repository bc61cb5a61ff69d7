{#
    The verdict of `geofair gate`, with one row for each finding. A finding that `fails` is a broken rule, or one
    that cannot be checked. The others say what a pass leaves out, and make the test warn. verdict.sql has the steps.
#}
{% test geofair_within_tolerance(
    model, tolerance, scheme=none, basis="items", per_segment=none, segment=none, k=none, only=none,
    max_unlabelled=0.1, min_users=none, log=false, since=none, until=none, surface=none, max_missing_days=0.1,
    count=none
) %}
{{- config(error_if="> 0 and bool_or(fails)") -}}
{%- set tolerance = geofair.share("tolerance", tolerance) -%}
{%- set max_unlabelled = geofair.share("max_unlabelled", max_unlabelled) -%}
{%- set max_missing_days = geofair.share("max_missing_days", max_missing_days) -%}
{%- set schemes = [scheme] if scheme is string else scheme or [] -%}
{%- set segments = [segment] if segment is string else segment or [] -%}
{%- set measures = [geofair.one_of("only", only, ["visibility", "exposure"])] if only else ["visibility", "exposure"] -%}
{%- if not log and (since or until or surface or count) -%}
    {{ exceptions.raise_compiler_error("since, until, surface and count go with log: true") }}
{%- endif -%}
{%- if segments and per_segment is false -%}
    {{ exceptions.raise_compiler_error("segment and per_segment: false contradict each other") }}
{%- endif -%}

{%- set period -%}
    true
    {%- if since %} and ("day" is null or "day" >= date {{ geofair.text(since) }}){% endif %}
    {%- if until %} and ("day" is null or "day" < date {{ geofair.text(until) }}){% endif %}
    {%- if surface %} and coalesce(surface, 'unassigned') = {{ geofair.text(surface) }}{% endif %}
{%- endset -%}
{%- set k = k or (var("geofair_log_k", none) if log else var("geofair_k", 10)) -%}
{%- set count = count or var("geofair_log_count", none) -%}
{%- set in_checked_segments = "segment in (" ~ geofair.texts(segments) ~ ")" if segments else "true" -%}

{{ geofair.measured(model, "lists", k, log, period, refuse_unlabelled=false, count=count) }},
{{ geofair.scope_steps(schemes, basis, true if segments else per_segment, in_checked_segments) }}
{{ geofair.coverage_steps(basis, log, until) }}
{{ geofair.rule_steps(basis, segments) }}
{{ geofair.day_steps(since, until, in_checked_segments) if log }}

geofair_judged as (
    -- The rules come first, so that a missing figure cannot remove one.
    select
        rules.segment,
        rules.scheme,
        rules.group_name,
        figures.disparate_visibility,
        figures.disparate_exposure,
        case
            when rules.left_out is not null then rules.left_out
            when figures.scheme is null then 'there are no slots, or no traffic'
            {%- for measure in measures %}
            when figures.disparate_{{ measure }} is null then 'there is no figure'
            when abs(figures.disparate_{{ measure }}) > {{ tolerance }} + 1e-12 then 'outside the tolerance'
            {%- endfor %}
        end as problem,
        rules.left_out is null as fails
    from geofair_rules as rules
    left join geofair_figures as figures
        on coalesce(figures.segment, '') = coalesce(rules.segment, '')
        and figures.scheme = rules.scheme
        and figures.group_name = rules.group_name
),

geofair_findings as (
    select * from geofair_judged where problem is not null
    union all
    select segment, scheme, null, null, null, 'too many slots have no label', true
    from geofair_figures
    where unknown_share > {{ max_unlabelled }} + 1e-12 or unknown_share = 1
    group by segment, scheme
    union all
    select null, scheme, null, null, null, 'there are no lists, or no such scheme, basis or segments', true
    from geofair_asked
    where scheme not in (select scheme from geofair_figures)
    union all
    select null, null, null, null, null, 'there is no rule to check', true
    where not exists (select 1 from geofair_rules where left_out is null)
    {%- for name in segments %}
    union all
    select {{ geofair.text(name) }}, null, null, null, null, 'the segment has no slots, or no traffic', true
    where {{ geofair.text(name) }} not in (select segment from geofair_figures)
    {%- endfor %}
    union all
    select segment, null, null, null, null, 'the shares of all users include no slot of this segment', false
    from geofair_expected_segments
    where not (select per_segment from geofair_mode)
        and segment not in (select segment from geofair_present_segments)
        and exists (select 1 from geofair_present_segments where segment <> 'unassigned')
    {%- if only %}
    union all
    select null, null, null, null, null, 'only {{ only }} is checked', false
    {%- endif %}
    {%- if log %}
    union all
    select
        segment, null, null, null, null,
        concat('there are no impressions from ', first_day, ' to ', last_day),
        missing_share > {{ max_missing_days }} + 1e-12
    from geofair_missing_days
    union all
    select null, null, null, null, null, concat('the period does not end until ', last_day), false
    from geofair_period
    where last_day >= today
    {%- endif %}
    {%- if min_users %}
    union all
    select null, null, null, null, null, 'there are too few users', true
    where (select count(distinct user_id) from geofair_slots where {{ in_checked_segments }}) < {{ min_users | int }}
    {%- endif %}
)

-- With --empty there is nothing to judge, and only the SQL is tried.
select * from geofair_findings {{ "where false" if invocation_args_dict.get("empty") }}
{% endtest %}
