-- One row per run, scheme, basis, segment and group, as it stood before the run or its inputs went away.
create table geofair_history (
    run_id integer not null,
    run varchar not null,
    created_at timestamp not null,
    k integer not null,
    scheme varchar not null,
    basis varchar not null,
    segment varchar,
    group_name varchar not null,
    coproductions varchar not null,
    min_share double,
    max_share double,
    visibility double,
    disparate_visibility double,
    exposure double,
    disparate_exposure double,
    unknown_share double
)
