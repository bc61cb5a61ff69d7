-- One row per impression of a served run. The view `served_impressions` is the one to read.
create table geofair_impressions (
    run_id integer not null,
    batch_no integer not null,
    -- Both in UTC.
    "day" date not null,
    "timestamp" timestamp not null,
    user_id bigint,
    request_id bigint,
    item_id bigint not null,
    rank integer not null,
    surface varchar,
    -- Null: the user's segment counts.
    segment varchar,
    clicked boolean
)
