-- One row per run and its baseline: the run by whose scores its lists are valued.
--
-- A run that was re-ranked from the baseline (`is_child`) has the baseline's scores and ranks in its own rows.
-- For `compare`, geofair_db/metrics/substitution.py puts other pairs in the place of these.
select runs.run as run, parents.run as base, true as is_child
from geofair_reranks as reranks
inner join geofair_runs as runs on runs.run_id = reranks.run_id
inner join geofair_runs as parents on parents.run_id = reranks.parent_run_id
