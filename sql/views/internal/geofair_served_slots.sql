-- One row per row of a log and population. An impression without a segment of its own has its user's.
select
    run as run,
    true as pooled,
    '' as segment,
    "day" as "day",
    surface as surface,
    user_id as user_id,
    request_id as request_id,
    item_id as item_id,
    rank as rank,
    impressions as impressions,
    clicks as clicks
from served_impressions
union all
select
    served.run as run,
    false as pooled,
    coalesce(served.segment, segments.segment, 'unassigned') as segment,
    served."day" as "day",
    served.surface as surface,
    served.user_id as user_id,
    served.request_id as request_id,
    served.item_id as item_id,
    served.rank as rank,
    served.impressions as impressions,
    served.clicks as clicks
from served_impressions as served
left join geofair_segments as segments on segments.user_id = served.user_id
