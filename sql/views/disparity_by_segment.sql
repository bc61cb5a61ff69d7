-- One row per run, segment, scheme, basis and group: each segment of users against its own targets.
-- Users without a segment form the segment 'unassigned'.
select
    run as run,
    segment as segment,
    scheme as scheme,
    basis as basis,
    group_name as group_name,
    representation as representation,
    visibility as visibility,
    disparate_visibility as disparate_visibility,
    exposure as exposure,
    disparate_exposure as disparate_exposure,
    min_share as min_share,
    max_share as max_share,
    k as k,
    coproductions as coproductions,
    unknown_share as unknown_share
from geofair_gaps
where granularity = 'run' and not pooled and exists (select 1 from geofair_populations where not pooled)
