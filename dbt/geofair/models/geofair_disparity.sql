{{ geofair.view("geofair_disparity") }}
