-- One row per impression of a served run, or per count of them. The view `served_impressions` is the one to read.
create table geofair_impressions (
    run_id integer not null,
    -- A batch is what one load brought, and a part is one file of it.
    batch_no integer not null,
    part_no integer not null,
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
    -- How many impressions the row stands for. Null: the source had no counts, so the row is one impression.
    impressions bigint,
    -- Null if the source did not say what was clicked.
    clicks bigint
)
