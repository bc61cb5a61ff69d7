-- The slots and clicks of logs, by run, granularity, day, surface, population, profile and rank.
--
-- A coarse granularity repeats its keys, once for each day and surface. The views that read this one add them up.
with counts as (
    select
        slots.run, slots.pooled, slots.segment, slots."day", slots.surface, slots.rank,
        items.profile_id,
        sum(slots.impressions) as slots,
        sum(slots.clicks) as clicks
    from geofair_served_slots as slots
    left join geofair_items as items on items.item_id = slots.item_id
    group by slots.run, slots.pooled, slots.segment, slots."day", slots.surface, slots.rank, items.profile_id
)

select
    counts.run as run,
    granularities.granularity as granularity,
    case when granularities.by_day then counts."day" else date '0001-01-01' end as "day",
    case when granularities.by_surface then coalesce(counts.surface, 'unassigned') end as surface,
    counts.pooled as pooled,
    counts.segment as segment,
    coalesce(counts.profile_id, 0) as profile_id,
    counts.rank as rank,
    cast(counts.slots as double) as slots,
    cast(counts.clicks as double) as clicks
from counts
cross join geofair_granularities as granularities
