-- One row per run, date, scheme, basis, segment and group. A null segment stands for all users.
-- The figures outlive their run, and keep the labels and targets that it was first measured with.
with figures as (
    select * from geofair_history
    union all
    select * from geofair_pending_history
)

select
    run as run,
    cast(created_at as date) as run_date,
    created_at as created_at,
    scheme as scheme,
    basis as basis,
    segment as segment,
    group_name as group_name,
    min_share as min_share,
    max_share as max_share,
    visibility as visibility,
    disparate_visibility as disparate_visibility,
    exposure as exposure,
    disparate_exposure as disparate_exposure,
    k as k,
    coproductions as coproductions,
    unknown_share as unknown_share
from figures
