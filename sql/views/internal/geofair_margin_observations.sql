-- The draws whose margins `disparity_by_day` shows. `measure` puts its own choice in the place of this view.
select * from geofair_observations where pooled and granularity <> 'run'
