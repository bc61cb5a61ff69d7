{{ geofair.view("geofair_disparity_by_segment") }}
