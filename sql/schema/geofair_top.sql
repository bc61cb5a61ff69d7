-- One row per run, user and rank up to the run's k.
create table geofair_top (
    run_id integer not null,
    -- The run's users, numbered from 0 without gaps.
    user_no integer not null,
    user_id bigint not null,
    item_id bigint not null,
    rank integer not null,
    model_score double,
    -- In a re-ranked run, the item's rank in the parent.
    parent_rank integer
)
