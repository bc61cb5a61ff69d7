-- One row per period that is measured: each whole run, and each day, and day and surface, of a log.
--
-- A whole run has the day 0001-01-01, because nulls do not join.
select run as run, 'run' as granularity, date '0001-01-01' as "day", cast(null as varchar) as surface
from geofair_runs
union all
select distinct
    runs.run,
    granularities.granularity,
    batches."day",
    case when granularities.by_surface then coalesce(batches.surface, 'unassigned') end as surface
from geofair_batches as batches
inner join geofair_runs as runs on runs.run_id = batches.run_id
inner join geofair_granularities as granularities on granularities.by_day
