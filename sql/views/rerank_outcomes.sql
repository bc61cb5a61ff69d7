-- One row per re-ranked run, segment, scheme and group: its prices, what it aimed at, and what it reached.
-- The segment is null unless the run was made per segment.
select
    runs.run as run,
    outcomes.segment as segment,
    outcomes.group_name as group_name,
    outcomes.admit_price as admit_price,
    outcomes.position_price as position_price,
    outcomes.min_share as min_share,
    outcomes.max_share as max_share,
    outcomes.target as target,
    outcomes.visibility_before as visibility_before,
    outcomes.visibility as visibility,
    outcomes.exposure_before as exposure_before,
    outcomes.exposure as exposure,
    outcomes.status as status,
    outcomes.reason as reason,
    outcomes.scheme as scheme
from geofair_outcomes as outcomes
inner join geofair_runs as runs on runs.run_id = outcomes.run_id
