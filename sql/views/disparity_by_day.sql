-- One row per served run, day in UTC, surface, scheme, basis and group, over all users and by today's labels.
-- A null surface stands for all. A margin is half the width of a 95% interval, clustered by user or request.
select
    run as run,
    "day" as period,
    surface as surface,
    scheme as scheme,
    basis as basis,
    group_name as group_name,
    representation as representation,
    visibility as visibility,
    visibility_margin as visibility_margin,
    disparate_visibility as disparate_visibility,
    exposure as exposure,
    exposure_margin as exposure_margin,
    disparate_exposure as disparate_exposure,
    click_share as click_share,
    min_share as min_share,
    max_share as max_share,
    k as k,
    coproductions as coproductions,
    unknown_share as unknown_share
from geofair_gaps_with_margins
where pooled and granularity <> 'run'
