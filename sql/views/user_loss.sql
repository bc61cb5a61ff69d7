-- One row per re-ranked run and user, with the fall in the rank-weighted sum of scores.
-- The run's score loss is the sum of score_loss * weight. The weight is 1 unless the run has traffic.
with sums as (
    select
        moves.run,
        moves.user_id,
        sum(moves.score * (coalesce(was.weight, 0) - coalesce(now.weight, 0)) order by moves.old_rank) as loss,
        sum(moves.score * coalesce(was.weight, 0) order by moves.old_rank) as plain_score,
        count(case when moves.old_rank > moves.k then 1 end) as new_items,
        bool_or(moves.new_rank is distinct from moves.old_rank) as changed
    from geofair_moves as moves
    left join geofair_weight_by_rank as was on was.run = moves.run and was.rank = moves.old_rank
    left join geofair_weight_by_rank as now on now.run = moves.run and now.rank = moves.new_rank
    group by moves.run, moves.user_id
)

select
    sums.run as run,
    sums.user_id as user_id,
    sums.loss as score_loss,
    sums.loss / nullif(abs(sums.plain_score), 0) as relative_loss,
    sums.new_items as new_items,
    sums.changed as changed,
    coalesce(traffic.weight, 1) as weight
from sums
left join geofair_weight_by_user as traffic on traffic.run = sums.run and traffic.user_id = sums.user_id
