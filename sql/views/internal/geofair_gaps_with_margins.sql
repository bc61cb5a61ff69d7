-- The rows of geofair_gaps, with the margins of the draws that were asked for.
select
    gaps.*,
    coalesce(margins.visibility[gaps.group_name], margins.unseen_visibility) as visibility_margin,
    coalesce(margins.exposure[gaps.group_name], margins.unseen_exposure) as exposure_margin
from geofair_gaps as gaps
left join geofair_margins as margins
    on margins."day" = gaps."day"
    and margins.scheme = gaps.scheme
    and margins.cut = hash(gaps.run, gaps.surface, gaps.segment)
    and margins.is_own = gaps.is_own
