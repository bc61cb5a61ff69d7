-- One row per profile, scheme and group. Profile 0 stands for the items that no table lists.
create table geofair_profiles (
    profile_id integer not null,
    scheme varchar not null,
    group_name varchar not null,
    weight double not null,
    -- True on one row per profile and scheme, so that totals count an item once.
    counts_item boolean not null
)
