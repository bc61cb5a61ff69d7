-- One row per target of the user's own, as a share of all slots.
-- A null segment stands for every segment that has no row of its own for the group.
create table geofair_own_targets (
    scheme varchar not null,
    basis varchar not null,
    segment varchar,
    group_name varchar not null,
    min_share double not null,
    max_share double not null
)
