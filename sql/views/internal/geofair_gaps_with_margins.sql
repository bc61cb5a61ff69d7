-- The rows of geofair_gaps, with margins for those that geofair_margin_observations covers.
select
    gaps.*,
    coalesce(margins.visibility[hash(gaps.group_name)], margins.unseen_visibility) as visibility_margin,
    coalesce(margins.exposure[hash(gaps.group_name)], margins.unseen_exposure) as exposure_margin
from geofair_gaps as gaps
left join geofair_margins as margins
    on margins.run = gaps.run
    and margins."day" = gaps."day"
    and margins.scheme = gaps.scheme
    and margins.series = hash(gaps.surface, gaps.segment)
    and margins.is_own = gaps.is_own
