-- One row per run and the base by whose scores its lists are valued. `compare` puts its own pairs here.
-- A run that was re-ranked from the base has the base's scores and ranks in its own rows.
select runs.run as run, parents.run as base, true as is_child
from geofair_reranks as reranks
inner join geofair_runs as runs on runs.run_id = reranks.run_id
inner join geofair_runs as parents on parents.run_id = reranks.parent_run_id
