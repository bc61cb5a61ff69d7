-- One row per slot, granularity, population, scheme and group of the slot's item, with the slot's cluster.
--
-- A cluster is a user or, failing that, a request. It is null for an impression that names neither.
-- `traffic` is how much the row counts: its user's weight in a list, or its impressions in a log.
-- `membership` is the part of the item that counts for the group. `counts_item` is 1 for just one of its groups.
with slots as (
    select
        run, 'run' as granularity, date '0001-01-01' as "day", cast(null as varchar) as surface, pooled, segment,
        hash(user_id) as cluster, item_id, rank, coalesce(cast(traffic as double), 1) as traffic
    from geofair_list_slots
    union all
    select
        served.run,
        granularities.granularity,
        case when granularities.by_day then served."day" else date '0001-01-01' end as "day",
        case when granularities.by_surface then coalesce(served.surface, 'unassigned') end as surface,
        served.pooled,
        served.segment,
        case
            when served.user_id is not null then hash(served.user_id)
            when served.request_id is not null then hash(served.request_id, 'request')
        end as cluster,
        served.item_id,
        served.rank,
        cast(served.impressions as double) as traffic
    from geofair_served_slots as served
    cross join geofair_granularities as granularities
)

select
    slots.run as run,
    slots.granularity as granularity,
    slots."day" as "day",
    slots.surface as surface,
    slots.pooled as pooled,
    slots.segment as segment,
    profiles.scheme as scheme,
    profiles.group_name as group_name,
    slots.cluster as cluster,
    slots.traffic as traffic,
    ranks.weight as rank_weight,
    profiles.weight as membership,
    cast(profiles.counts_item as double) as counts_item
from slots
inner join geofair_weight_by_rank as ranks on ranks.run = slots.run and ranks.rank = slots.rank
left join geofair_items as items on items.item_id = slots.item_id
inner join geofair_profiles as profiles on profiles.profile_id = coalesce(items.profile_id, 0)
