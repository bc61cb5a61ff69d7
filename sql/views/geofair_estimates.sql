-- The rows of geofair_gaps, with the margins of the draws that were asked for.
-- A group that nobody drew has no spread, wherever margins are known at all.
select
    gaps.*,
    case when margins.visibility is not null then coalesce(margins.visibility[gaps.group_name], 0) end
        as visibility_margin,
    case when margins.exposure is not null then coalesce(margins.exposure[gaps.group_name], 0) end
        as exposure_margin
from geofair_gaps as gaps
left join geofair_margins as margins
    on margins."day" = gaps."day"
    and margins.scheme = gaps.scheme
    and margins.cut = hash(gaps.run, gaps.surface, gaps.segment)
    and margins.is_own = gaps.is_own
