-- One row per served run, day in UTC, surface, scheme, basis and group, over all users and by today's labels.
-- A null surface stands for all. A margin is half the width of a 95% interval, clustered by user or request.
with figures as (
    select
        *,
        -- A day's only surface is not measured again, so these give it the margins of the day.
        count(surface) over same_day = 1 as has_one_surface,
        max(visibility_margin) filter (where surface is null) over same_day as day_visibility_margin,
        max(exposure_margin) filter (where surface is null) over same_day as day_exposure_margin
    from geofair_gaps_with_margins
    where pooled and granularity <> 'run'
    window same_day as (partition by run, "day", scheme, basis, group_name)
)

select
    run as run,
    "day" as period,
    surface as surface,
    scheme as scheme,
    basis as basis,
    group_name as group_name,
    representation as representation,
    visibility as visibility,
    case when has_one_surface then day_visibility_margin else visibility_margin end as visibility_margin,
    disparate_visibility as disparate_visibility,
    exposure as exposure,
    case when has_one_surface then day_exposure_margin else exposure_margin end as exposure_margin,
    disparate_exposure as disparate_exposure,
    click_share as click_share,
    min_share as min_share,
    max_share as max_share,
    k as k,
    coproductions as coproductions,
    unknown_share as unknown_share
from figures
