-- The test is on this view. If it fails, dbt skips what follows from here, and still builds the disparity models.
{{ geofair.checked(ref("nightly_lists")) }}
