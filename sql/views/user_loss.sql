-- One row per re-ranked run and user, with the fall in the rank-weighted sum of scores.
with sums as (
    select
        moves.run,
        moves.user_id,
        sum(moves.score * (coalesce(was.weight, 0) - coalesce(now.weight, 0)) order by moves.old_rank) as loss,
        sum(moves.score * coalesce(was.weight, 0) order by moves.old_rank) as plain_score,
        count(case when moves.old_rank > moves.k then 1 end) as new_items,
        bool_or(moves.new_rank is distinct from moves.old_rank) as changed
    from geofair_moves as moves
    left join geofair_rank_weights as was on was.rank = case when moves.old_rank <= moves.k then moves.old_rank end
    left join geofair_rank_weights as now on now.rank = moves.new_rank
    group by moves.run, moves.user_id
)

select
    run as run,
    user_id as user_id,
    loss as score_loss,
    loss / nullif(abs(plain_score), 0) as relative_loss,
    new_items as new_items,
    changed as changed
from sums
