-- One row per re-ranked run, user and item whose rank changed. The new rank is null for an item taken out.
-- Pass 'visibility' brought it in, took it out or closed the gap behind it. Pass 'exposure' moved it in the list.
with ranked as (
    select
        run, k, user_id, item_id, old_rank, new_rank, model_score,
        count(new_rank) over (partition by run, user_id order by old_rank asc) as rank_after_first_pass
    from geofair_moves
)

select
    run as run,
    user_id as user_id,
    item_id as item_id,
    old_rank as old_rank,
    new_rank as new_rank,
    case
        when new_rank is null then 'removed'
        when old_rank > k then 'added'
        else 'moved'
    end as change,
    case
        when old_rank <= k and new_rank <> rank_after_first_pass then 'exposure'
        else 'visibility'
    end as pass,
    model_score as model_score
from ranked
where new_rank is distinct from old_rank
