-- One row per run of lists, population, user and rank. The traffic is null where users count alike.
with slots as (
    select run, true as pooled, '' as segment, user_id, item_id, rank from top_k
    union all
    select
        top_k.run,
        false as pooled,
        coalesce(segments.segment, 'unassigned') as segment,
        top_k.user_id,
        top_k.item_id,
        top_k.rank
    from top_k
    left join geofair_segments as segments on segments.user_id = top_k.user_id
),

traffic as (
    select run, user_id, cast(weight as decimal(38, 18)) as weight from geofair_weight_by_user
)

select
    slots.run as run,
    slots.pooled as pooled,
    slots.segment as segment,
    slots.user_id as user_id,
    slots.item_id as item_id,
    slots.rank as rank,
    traffic.weight as traffic
from slots
left join traffic on traffic.run = slots.run and traffic.user_id = slots.user_id
