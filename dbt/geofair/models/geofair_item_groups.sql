{{ geofair.view("geofair_item_groups") }}
