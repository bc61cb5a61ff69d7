-- One row per item on offer and segment. A null segment means on offer everywhere.
create table geofair_catalogue (
    item_id bigint not null,
    segment varchar
)
