-- One row per run and rank up to the run's k, with the exposure of a slot there.
create table geofair_run_weights (
    run_id integer not null,
    rank integer not null,
    weight double not null
)
