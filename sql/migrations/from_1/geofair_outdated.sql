-- Only the models that we trained say which split they were made under.
select runs.run_id, runs.split_id
from geofair_runs as runs
cross join geofair_settings as settings
where runs.split_id <> coalesce(settings.split_id, '')
