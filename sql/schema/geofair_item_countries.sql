-- One row per item and distinct country, numbered from 1 as listed. An item with none has one row of nulls.
create table geofair_item_countries (
    item_id bigint not null,
    country varchar,
    "position" integer
)
