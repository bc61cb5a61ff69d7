-- One row per re-ranked run, segment and group. The view `rerank_outcomes` is the one to read.
create table geofair_outcomes (
    run_id integer not null,
    segment varchar,
    group_name varchar not null,
    admit_price double not null,
    position_price double not null,
    -- The size of the term that parts ties in this segment. Zero when none was needed.
    tie_width double not null,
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
