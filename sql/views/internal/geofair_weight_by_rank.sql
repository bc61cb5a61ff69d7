-- One row per run and rank up to the run's k, with the exposure of a slot there.
select runs.run as run, weights.rank as rank, weights.weight as weight
from geofair_run_weights as weights
inner join geofair_runs as runs on runs.run_id = weights.run_id
