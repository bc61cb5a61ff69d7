-- One row per impression of a served run, with ranks from 1 and times in UTC.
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
    served.clicked as clicked
from geofair_impressions as served
inner join geofair_runs as runs on runs.run_id = served.run_id
