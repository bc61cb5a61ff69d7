-- One row per served run, grain, day, surface, audience, profile and rank, or more where a grain pools them.
with counts as (
    select
        slots.run, slots.pooled, slots.segment, slots."day", slots.surface, slots.rank,
        items.profile_id,
        count(*) as slots,
        sum(cast(slots.clicked as integer)) as clicks
    from geofair_served_slots as slots
    left join geofair_items as items on items.item_id = slots.item_id
    group by slots.run, slots.pooled, slots.segment, slots."day", slots.surface, slots.rank, items.profile_id
)

select
    counts.run as run,
    grains.grain as grain,
    case when grains.by_day then counts."day" else date '0001-01-01' end as "day",
    case when grains.by_surface then coalesce(counts.surface, 'unassigned') end as surface,
    counts.pooled as pooled,
    counts.segment as segment,
    coalesce(counts.profile_id, 0) as profile_id,
    counts.rank as rank,
    cast(counts.slots as double) as slots,
    cast(counts.clicks as double) as clicks
from counts
cross join geofair_grains as grains
