-- The rows of geofair_gaps, with the margins of the draws that were asked for.
select
    gaps.*,
    margins.visibility_margin as visibility_margin,
    margins.exposure_margin as exposure_margin
from geofair_gaps as gaps
left join geofair_margins as margins
    on margins."day" = gaps."day"
    and margins.scheme = gaps.scheme
    and margins.cut = hash(gaps.run, gaps.surface, gaps.segment)
    and margins.group_name = gaps.group_name
    and margins.is_own = gaps.is_own
