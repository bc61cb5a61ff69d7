-- One row per slot, granularity and population, with the slot's cluster.
--
-- A cluster is a user or, failing that, a request. It is null for an impression that names neither.
-- `traffic` is how much the row counts: its user's weight in a list, or its impressions in a log.
select
    run as run,
    'run' as granularity,
    date '0001-01-01' as "day",
    cast(null as varchar) as surface,
    pooled as pooled,
    segment as segment,
    hash(user_id) as cluster,
    item_id as item_id,
    rank as rank,
    coalesce(cast(traffic as double), 1) as traffic
from geofair_list_slots
union all
select
    served.run as run,
    granularities.granularity as granularity,
    case when granularities.by_day then served."day" else date '0001-01-01' end as "day",
    case when granularities.by_surface then coalesce(served.surface, 'unassigned') end as surface,
    served.pooled as pooled,
    served.segment as segment,
    case
        when served.user_id is not null then hash(served.user_id)
        when served.request_id is not null then hash(served.request_id, 'request')
    end as cluster,
    served.item_id as item_id,
    served.rank as rank,
    cast(served.impressions as double) as traffic
from geofair_served_slots as served
cross join geofair_granularities as granularities
