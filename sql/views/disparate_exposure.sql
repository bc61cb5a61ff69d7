-- One row per run, scheme, basis and group: its share of the rank-weighted slots, less its representation.
--
--     weight of a slot   = 1 / log2(rank + 1), unless the run has rank weights of its own
--     exposure           = the weight of the group's slots / the weight of all slots
--     disparate_exposure = exposure - representation                (below 0: under-exposed)
--
-- The built-in bases count only the slots of labelled items. Against a floor or a cap, representation is null,
-- and the disparity is the distance to the allowed range.
--
-- The division and the subtraction are in internal/geofair_gaps.sql, and the weighted sums in
-- internal/geofair_group_totals.sql. geofair_db/rank_weights.py works out the weights that a run stores.
select
    run as run,
    scheme as scheme,
    basis as basis,
    group_name as group_name,
    representation as representation,
    exposure as exposure,
    disparate_exposure as disparate_exposure
from geofair_gaps
where granularity = 'run' and pooled
