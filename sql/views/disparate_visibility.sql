-- One row per run, scheme, basis and group: its share of the top-k slots, less its representation.
--
--     visibility           = the group's slots / all slots          (a slot is one rank of one user's top k)
--     disparate_visibility = visibility - representation            (below 0: under-recommended)
--
-- The built-in bases count only the slots of labelled items. Against a floor or a cap, representation is null,
-- and the disparity is the distance to the allowed range.
--
-- The division and the subtraction are in internal/geofair_gaps.sql, and the sums of slots in
-- internal/geofair_group_totals.sql.
select
    run as run,
    scheme as scheme,
    basis as basis,
    group_name as group_name,
    representation as representation,
    visibility as visibility,
    disparate_visibility as disparate_visibility
from geofair_gaps
where granularity = 'run' and pooled
