-- One row per re-ranked run, segment, scheme and group. The view `rerank_outcomes` is the one to read.
create table geofair_outcomes (
    run_id integer not null,
    segment varchar,
    scheme varchar not null,
    group_name varchar not null,
    admit_price double not null,
    position_price double not null,
    -- The sizes of this segment's term for ties: by user, and by rank. Zero when none was needed.
    tie_width double not null,
    tie_slope double not null,
    min_share double,
    max_share double,
    target double,
    visibility_before double,
    visibility double,
    exposure_before double,
    exposure double,
    status varchar not null,
    reason varchar
)
