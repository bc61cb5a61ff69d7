-- One row per run, user and rank up to the run's k: what users see.
select
    runs.run as run,
    lists.user_id as user_id,
    lists.item_id as item_id,
    lists.rank as rank,
    lists.model_score as model_score,
    lists.parent_rank as parent_rank
from geofair_top as lists
inner join geofair_runs as runs on runs.run_id = lists.run_id
