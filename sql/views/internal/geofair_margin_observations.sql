-- The observations whose margins `disparity_by_day` shows.
--
-- A day's only surface is left out, which halves the work. Its margins are those of the day.
-- To measure other margins, geofair_db/metrics/views.py puts another select in the place of this one.
with measured as (
    select run, granularity, "day"
    from geofair_periods
    group by run, granularity, "day"
    having granularity = 'day' or (granularity = 'surface' and count(*) > 1)
)

select observations.*
from geofair_observations as observations
semi join measured
    on measured.run = observations.run
    and measured.granularity = observations.granularity
    and measured."day" = observations."day"
where observations.pooled and observations.granularity <> 'run'
