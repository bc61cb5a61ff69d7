-- The settings stay. The migration stamps its version on them.
select * from geofair_settings
