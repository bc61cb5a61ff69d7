-- One row per run that has traffic and user, with the user's weight over the mean weight of the run's users.
create table geofair_traffic (
    run_id integer not null,
    user_no integer not null,
    user_id bigint not null,
    weight double not null
)
