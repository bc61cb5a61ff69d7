-- One row for all users pooled, whose segment is '', and one per segment that users or impressions have.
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
