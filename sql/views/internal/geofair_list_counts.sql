-- One row per run of lists, population, profile and rank, with the number of slots, each weighed by its traffic.
select
    slots.run as run,
    slots.pooled as pooled,
    slots.segment as segment,
    coalesce(items.profile_id, 0) as profile_id,
    slots.rank as rank,
    coalesce(cast(sum(slots.traffic) as double), count(*)) as slots
from geofair_list_slots as slots
left join geofair_items as items on items.item_id = slots.item_id
group by slots.run, slots.pooled, slots.segment, coalesce(items.profile_id, 0), slots.rank
