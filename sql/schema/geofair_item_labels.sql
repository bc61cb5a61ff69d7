-- One row per scheme of the user's own, item and distinct label, numbered from 1 as listed.
-- An item listed without a label has one row of nulls.
create table geofair_item_labels (
    scheme varchar not null,
    item_id bigint not null,
    group_name varchar,
    "position" integer
)
