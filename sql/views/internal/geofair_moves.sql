-- One row per re-ranked run, user and item that is in the list or was in the parent's top k.
with listed as (
    select run_id, user_id, item_id, model_score, parent_rank, rank from geofair_top
    union all
    select run_id, user_id, item_id, model_score, parent_rank, cast(null as integer) as rank
    from geofair_displaced
)

select
    runs.run as run,
    runs.k as k,
    listed.user_id as user_id,
    listed.item_id as item_id,
    listed.parent_rank as old_rank,
    listed.rank as new_rank,
    listed.model_score as model_score,
    case when reranks.scored_by = 'rank' then -ln(listed.parent_rank) else listed.model_score end as score
from listed
inner join geofair_reranks as reranks on reranks.run_id = listed.run_id
inner join geofair_runs as runs on runs.run_id = listed.run_id
