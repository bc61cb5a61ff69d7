-- The slots and clicks of lists and of logs, by run, granularity, day, surface, population, profile and rank.
-- Lists have the one granularity 'run', in which the surface is null. Its day is the first of all, since nulls do not join.
select
    run as run,
    'run' as granularity,
    date '0001-01-01' as "day",
    cast(null as varchar) as surface,
    pooled as pooled,
    segment as segment,
    profile_id as profile_id,
    rank as rank,
    slots as slots,
    cast(null as double) as clicks
from geofair_list_counts
union all
select run, granularity, "day", surface, pooled, segment, profile_id, rank, slots, clicks
from geofair_served_counts
