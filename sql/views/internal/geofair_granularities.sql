-- One row per granularity at which a log is measured: the whole run, by day, or by day and surface.
select 'run' as granularity, false as by_day, false as by_surface
union all
select 'day' as granularity, true as by_day, false as by_surface
union all
select 'surface' as granularity, true as by_day, true as by_surface
