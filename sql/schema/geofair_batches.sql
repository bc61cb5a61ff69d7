-- One row per served run, load, day, surface and segment, so that no question about a log's shape reads it all.
create table geofair_batches (
    run_id integer not null,
    batch_no integer not null,
    "day" date not null,
    surface varchar,
    segment varchar,
    impressions bigint not null,
    -- Null if the source did not say what was clicked.
    clicks bigint
)
