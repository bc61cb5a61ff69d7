{{ config(enabled=var("geofair_log", none) is not none) }}
{{ geofair.measured(
    var("geofair_log", none), "served", var("geofair_log_k", none), log=true, count=var("geofair_log_count", none)
) }}
select
    run, "day" as period, surface, scheme, basis, group_name, representation,
    visibility, disparate_visibility, exposure, disparate_exposure, click_share,
    min_share, max_share, k, coproductions, unknown_share
from geofair_gaps
where pooled and granularity <> 'run'
