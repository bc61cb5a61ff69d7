{# The steps of the test geofair_within_tolerance. Each follows the module of geofair_db/metrics that it names. #}

{# An argument that is a share. YAML reads 1e-3 as text. #}
{% macro share(name, given) -%}
    {%- set value = given | float(given) -%}
    {%- if value is not number or not 0 <= value <= 1 -%}
        {{ exceptions.raise_compiler_error(name ~ " is a share from 0 to 1, such as 0.01, not " ~ given) }}
    {%- endif -%}
    {{ return(value) }}
{%- endmacro %}

{# scope.py: the schemes to check, whether to check each segment, and the figures that follow from that. #}
{% macro scope_steps(schemes, basis, per_segment, in_checked_segments) %}
{%- set is_built_in = basis in geofair.constants().built_in_bases %}
{%- set per_segment = false if per_segment is none and is_built_in else per_segment %}
{%- set columns = "scheme, group_name, disparate_visibility, disparate_exposure, unknown_share" %}
geofair_basis_targets as (
    select * from geofair_own_targets where basis = {{ geofair.text(basis) }}
),

geofair_asked as (
    {%- for name in schemes %}
    select cast({{ geofair.text(name) }} as text) as scheme {{ "union" if not loop.last }}
    {%- else %}
    -- A basis of the project's own brings its schemes.
    select scheme from geofair_basis_targets
    union
    select 'majority' where not exists (select 1 from geofair_basis_targets)
    {%- endfor %}
),

geofair_mode as (
    {%- if per_segment is none %}
    -- Targets that name segments are checked in each segment.
    select count(segment) > 0 as per_segment from geofair_basis_targets inner join geofair_asked using (scheme)
    {%- else %}
    select {{ "true" if per_segment else "false" }} as per_segment
    {%- endif %}
),

geofair_figures as (
    {%- if not per_segment %}
    select cast(null as text) as segment, {{ columns }}
    from geofair_disparity
    inner join geofair_asked using (scheme)
    where basis = {{ geofair.text(basis) }} and not (select per_segment from geofair_mode)
    {%- endif %}
    {{ "union all" if per_segment is none }}
    {%- if per_segment or per_segment is none %}
    select segment, {{ columns }}
    from geofair_disparity_by_segment
    inner join geofair_asked using (scheme)
    where basis = {{ geofair.text(basis) }} and (select per_segment from geofair_mode) and {{ in_checked_segments }}
    {%- endif %}
),
{% endmacro %}

{# coverage.py: the segments that have slots, and those that should. #}
{% macro coverage_steps(basis, log, until) %}
geofair_slots as (
    {%- if log %}
    select user_id, served."day", coalesce(served.segment, segments.segment, 'unassigned') as segment
    from geofair_impressions as served
    {%- else %}
    select user_id, coalesce(segments.segment, 'unassigned') as segment
    from geofair_top_k
    {%- endif %}
    left join geofair_segments as segments using (user_id)
),

geofair_present_segments as (
    select distinct segment from geofair_slots
),

geofair_expected_segments as (
    select segment from geofair_present_segments
    union
    select segment from geofair_segments
    {%- if log %}
    union
    select segment from geofair_basis_targets where segment is not null
    union
    select segment from geofair_log_days
    where segment <> 'unassigned' {%- if until %} and "day" < date {{ geofair.text(until) }}{% endif %}
    {%- endif %}
),
{% endmacro %}

{# rules.py: every rule of the whole policy in every segment where it applies, and why any is left out. #}
{% macro rule_steps(basis, segments) %}
geofair_written_rules as (
    {%- if basis in geofair.constants().built_in_bases %}
    select cast(null as text) as segment, scheme, group_name, false as is_free
    from geofair_groups
    inner join geofair_asked using (scheme)
    where group_name <> 'unknown'
    {%- else %}
    select segment, scheme, group_name, min_share = 0 and max_share = 1 as is_free from geofair_basis_targets
    {%- endif %}
),

geofair_applied_rules as (
    select * from geofair_written_rules where segment is not null or not (select per_segment from geofair_mode)
    union all
    select expected.segment, for_all.scheme, for_all.group_name, for_all.is_free
    from geofair_written_rules as for_all
    cross join geofair_expected_segments as expected
    left join geofair_written_rules as for_one
        on for_one.segment = expected.segment
        and for_one.scheme = for_all.scheme
        and for_one.group_name = for_all.group_name
    where for_all.segment is null and for_one.segment is null and (select per_segment from geofair_mode)
),

geofair_rules as (
    select
        segment,
        scheme,
        group_name,
        case
            when scheme not in (select scheme from geofair_asked) then 'its scheme is outside this check'
            {%- if segments %}
            when segment not in ({{ geofair.texts(segments) }}) then 'its segment is outside this check'
            {%- else %}
            when segment not in (select segment from geofair_expected_segments) then 'its segment has no users'
            {%- endif %}
        end as left_out
    from geofair_applied_rules
    where not is_free
),
{% endmacro %}

{# days.py: each run of days without impressions, in the whole log (a null segment) or in one segment. #}
{% macro day_steps(since, until, in_checked_segments) %}
geofair_held_days as (
    select distinct segment, "day" from geofair_slots where {{ in_checked_segments }}
),

geofair_period as (
    select
        *,
        -- A day is due once it has ended, or once the log has reached it.
        least(last_day + 1, greatest(today, (select max("day") + 1 from geofair_held_days))) as due_until
    from (
        select
            {{ "date " ~ geofair.text(since) if since else '(select min("day") from geofair_log_days)' }} as first_day,
            {{ "date " ~ geofair.text(until) ~ " - 1" if until else '(select max("day") from geofair_log_days)' }} as last_day,
            cast(current_timestamp at time zone 'UTC' as date) as today
    ) as bounds
),

geofair_checked_days as (
    select cast(null as text) as segment, "day" from geofair_held_days group by "day"
    union all
    select segment, "day"
    from geofair_held_days
    where segment <> 'unassigned' and segment in (select segment from geofair_rules where left_out is null)
),

geofair_day_marks as (
    select segment, "day" from geofair_checked_days
    union
    select segment, first_day - 1 from geofair_checked_days cross join geofair_period
    union
    select segment, due_until from geofair_checked_days cross join geofair_period
),

geofair_day_gaps as (
    select
        segment,
        "day" + 1 as first_day,
        lead("day") over (partition by segment order by "day") - 1 as last_day
    from geofair_day_marks
),

geofair_missing_days as (
    select
        gaps.segment,
        gaps.first_day,
        gaps.last_day,
        cast(sum(gaps.last_day - gaps.first_day + 1) over (partition by gaps.segment) as double precision)
        / (period.due_until - period.first_day) as missing_share
    from geofair_day_gaps as gaps
    cross join geofair_period as period
    where gaps.last_day >= gaps.first_day
),
{% endmacro %}
