-- One row per re-ranked run, user and item that re-ranking took out of the top k.
create table geofair_displaced (
    run_id integer not null,
    user_id bigint not null,
    item_id bigint not null,
    model_score double,
    parent_rank integer not null
)
