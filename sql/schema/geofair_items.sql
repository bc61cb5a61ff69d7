-- One row per listed item. Items with the same memberships in every scheme share a profile.
create table geofair_items (
    item_id bigint not null,
    profile_id integer not null,
    in_catalogue boolean not null
)
