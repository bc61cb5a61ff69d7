-- One row per impression of a served run, or per count of them, with ranks from 1 and times in UTC.
select
    runs.run as run,
    served."day" as "day",
    served."timestamp" as "timestamp",
    served.user_id as user_id,
    served.request_id as request_id,
    served.item_id as item_id,
    served.rank as rank,
    served.surface as surface,
    served.segment as segment,
    served.clicks > 0 as clicked,
    coalesce(served.impressions, 1) as impressions,
    served.clicks as clicks
from geofair_impressions as served
inner join geofair_runs as runs on runs.run_id = served.run_id
