-- One row per run, user and rank beyond the run's k. Near ranks are stored together, so that reads can skip.
create table geofair_deep (
    run_id integer not null,
    user_no integer not null,
    item_id bigint not null,
    rank integer not null,
    model_score double
)
