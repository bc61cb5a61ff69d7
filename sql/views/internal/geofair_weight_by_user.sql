-- One row per run that has traffic and user, with the weight of the user's list. Without a row it is 1.
select runs.run as run, traffic.user_id as user_id, traffic.weight as weight
from geofair_traffic as traffic
inner join geofair_runs as runs on runs.run_id = traffic.run_id
