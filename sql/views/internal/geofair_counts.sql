-- One row per run, granularity, day, surface, population, profile and rank, with its slots and clicks.
--
-- Lists and logs meet here. Lists have only the granularity 'run', which has a null surface and, because nulls do
-- not join, the day 0001-01-01. A profile is a set of items with the same memberships, so there are few of them.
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
