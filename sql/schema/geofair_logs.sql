-- One row per served run, with what every batch of it keeps to.
create table geofair_logs (
    run_id integer not null,
    -- How the source numbers the first position: 0 or 1. Stored ranks count from 1.
    first_rank integer not null,
    -- The --k of the first load. Null: every rank counts.
    last_rank integer,
    -- Earlier days were pruned. Null: none was.
    kept_from date
)
