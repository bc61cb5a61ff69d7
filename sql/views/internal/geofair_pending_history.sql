-- One row per figure of a run in the file that the history does not hold yet, in the history's columns.
-- A log has figures for each of its days.
select
    gaps.run_id as run_id,
    gaps.run as run,
    case when gaps.granularity = 'day' then cast(gaps."day" as timestamp) else runs.created_at end as created_at,
    gaps.k as k,
    gaps.scheme as scheme,
    gaps.basis as basis,
    nullif(gaps.segment, '') as segment,
    gaps.group_name as group_name,
    gaps.coproductions as coproductions,
    gaps.min_share as min_share,
    gaps.max_share as max_share,
    gaps.visibility as visibility,
    gaps.disparate_visibility as disparate_visibility,
    gaps.exposure as exposure,
    gaps.disparate_exposure as disparate_exposure,
    gaps.unknown_share as unknown_share
from geofair_gaps as gaps
inner join geofair_runs as runs on runs.run_id = gaps.run_id
anti join geofair_history as recorded
    on recorded.run_id = gaps.run_id
    and recorded.created_at
        = case when gaps.granularity = 'day' then cast(gaps."day" as timestamp) else runs.created_at end
    and recorded.scheme = gaps.scheme
    and recorded.basis = gaps.basis
    and (recorded.segment is null) = gaps.pooled
where gaps.granularity <> 'surface' and (gaps.granularity = 'day') = (runs.kind = 'served')
