-- One row per run, audience, profile and rank, with the number of slots.
with slots as (
    select run, true as pooled, '' as segment, item_id, rank from top_k
    union all
    select
        top_k.run,
        false as pooled,
        coalesce(segments.segment, 'unassigned') as segment,
        top_k.item_id,
        top_k.rank
    from top_k
    left join geofair_segments as segments on segments.user_id = top_k.user_id
)

select
    slots.run as run,
    slots.pooled as pooled,
    slots.segment as segment,
    coalesce(items.profile_id, 0) as profile_id,
    slots.rank as rank,
    count(*) as slots
from slots
left join geofair_items as items on items.item_id = slots.item_id
group by slots.run, slots.pooled, slots.segment, coalesce(items.profile_id, 0), slots.rank
