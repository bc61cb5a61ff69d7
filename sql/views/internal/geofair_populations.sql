-- One row per population: a set of users whose slots are measured together.
--
-- All users form the one that is `pooled`, whose segment is '' because nulls do not join. Each segment that users or
-- impressions have is another, and so is 'unassigned' as soon as there is any segment.
with named as (
    select segment from geofair_segments
    union
    select segment from geofair_batches where segment is not null
)

select true as pooled, '' as segment
union all
select false as pooled, segments.segment as segment
from (
    select segment from named
    union
    select 'unassigned' as segment from named
) as segments
