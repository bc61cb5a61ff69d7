-- One row per part of a log whose rows were ever compared with others, with the precision of its times.
-- It is kept because the rows that a merge leaves may be too few to show it.
create table geofair_time_steps (
    run_id integer not null,
    batch_no integer not null,
    part_no integer not null,
    -- In microseconds: 1000 if the times are whole milliseconds.
    step bigint not null
)
