-- One row for all users pooled, whose segment is '', and one per segment.
select true as pooled, '' as segment
union all
select false as pooled, named.segment as segment
from (
    select segment from geofair_segments
    union
    select 'unassigned' as segment from geofair_segments
) as named
