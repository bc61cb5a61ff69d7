{{ geofair.view("geofair_representation") }}
