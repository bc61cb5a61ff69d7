-- The observations whose margins `disparity_by_day` shows.
--
-- To measure other margins, geofair_db/metrics/views.py puts another select in the place of this one.
select * from geofair_observations where pooled and granularity <> 'run'
