-- One row per run of lists whose split has been replaced. The basis `ratings` that it was stored under is gone.
create table geofair_outdated (
    run_id integer not null,
    -- The split that it was stored under, or '' for a model trained without one.
    split_id varchar not null
)
