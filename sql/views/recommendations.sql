-- One row per run, user and item: every candidate of a loaded run, and the k items of a re-ranked one.
select
    run as run,
    user_id as user_id,
    item_id as item_id,
    rank as rank,
    model_score as model_score,
    parent_rank as parent_rank
from top_k
union all
select
    runs.run as run,
    first_rows.user_id as user_id,
    deep.item_id as item_id,
    deep.rank as rank,
    deep.model_score as model_score,
    cast(null as integer) as parent_rank
from geofair_deep as deep
inner join geofair_top as first_rows
    on first_rows.run_id = deep.run_id and first_rows.user_no = deep.user_no and first_rows.rank = 1
inner join geofair_runs as runs on runs.run_id = first_rows.run_id
