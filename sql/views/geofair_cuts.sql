-- One row per run, and one per day and per day and surface of a log.
select run as run, 'run' as grain, date '0001-01-01' as "day", cast(null as varchar) as surface
from geofair_runs
union all
select distinct
    runs.run,
    grains.grain,
    batches."day",
    case when grains.by_surface then coalesce(batches.surface, 'unassigned') end as surface
from geofair_batches as batches
inner join geofair_runs as runs on runs.run_id = batches.run_id
inner join geofair_grains as grains on grains.by_day
