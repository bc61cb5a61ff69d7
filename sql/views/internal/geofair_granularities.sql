-- One row for each way to cut a log: not at all, into days, or into days and surfaces.
select 'run' as granularity, false as by_day, false as by_surface
union all
select 'day' as granularity, true as by_day, false as by_surface
union all
select 'surface' as granularity, true as by_day, true as by_surface
