{# One row for each reason why a model of lists does not pass. Lists that cannot be checked have not passed. #}
{% test geofair_within_tolerance(model, tolerance, scheme="majority", basis="items", per_segment=false, k=none) %}
{%- if tolerance is not number or not 0 <= tolerance <= 1 -%}
    {{ exceptions.raise_compiler_error("tolerance is a share from 0 to 1, such as 0.01, not " ~ tolerance) }}
{%- endif -%}
{{ geofair.measured(model, "lists", k or var("geofair_k", 10)) }},

geofair_verdicts as (
    select
        {{ "segment" if per_segment else "cast(null as text)" }} as segment,
        group_name,
        disparate_visibility,
        disparate_exposure,
        case
            when unknown_share > 0.5 then 'under half of the slots have a label'
            when disparate_visibility + disparate_exposure is null then 'there is no figure'
            when greatest(abs(disparate_visibility), abs(disparate_exposure)) > {{ tolerance }} + 1e-12
                then 'outside the tolerance'
        end as problem
    from {{ "geofair_disparity_by_segment" if per_segment else "geofair_disparity" }}
    where scheme = {{ geofair.text(scheme) }} and basis = {{ geofair.text(basis) }}
)

select * from geofair_verdicts where problem is not null
union all
select null, null, null, null, 'there are no lists, or no such scheme, basis or segments'
where not exists (select 1 from geofair_verdicts)
{% endtest %}
