-- One row per re-ranked run: what it changed in the lists, and how its score loss spreads over all its users.
--
-- New items, their old ranks and NDCG do not depend on the scale of the scores. The losses do, and the relative
-- ones mean nothing if `has_negative_scores`. NDCG is null where `effectiveness` withholds it.
-- The mean loss weighs users by their traffic, as the run's score loss does. In the rest each user counts once.
with losses as (
    select
        run,
        count(*) as users,
        count(case when changed then 1 end) as lists_changed,
        max(new_items) as most_new_items,
        avg(score_loss * weight order by user_id) as mean_loss,
        quantile_cont(score_loss, 0.5) as median_loss,
        quantile_cont(score_loss, 0.95) as p95_loss,
        max(score_loss) as worst_loss,
        quantile_cont(relative_loss, 0.5) as median_relative_loss,
        quantile_cont(relative_loss, 0.95) as p95_relative_loss,
        max(relative_loss) as worst_relative_loss
    from user_loss
    group by run
),

accuracy as (
    select
        effectiveness.run,
        effectiveness.ndcg,
        coalesce(changes.total_change, 0) / nullif(effectiveness.users_scored, 0) as ndcg_change
    from effectiveness
    left join geofair_ndcg_changes as changes on changes.run = effectiveness.run
)

select
    losses.run as run,
    losses.users as users,
    losses.lists_changed as lists_changed,
    losses.most_new_items as most_new_items,
    losses.mean_loss as mean_loss,
    losses.median_loss as median_loss,
    losses.p95_loss as p95_loss,
    losses.worst_loss as worst_loss,
    losses.median_relative_loss as median_relative_loss,
    losses.p95_relative_loss as p95_relative_loss,
    losses.worst_relative_loss as worst_relative_loss,
    entered.has_negative_scores as has_negative_scores,
    entered.new_items / losses.users as mean_new_items,
    entered.median_old_rank as median_old_rank,
    entered.deepest_old_rank as deepest_old_rank,
    accuracy.ndcg - accuracy.ndcg_change as ndcg_before,
    accuracy.ndcg as ndcg,
    accuracy.ndcg_change as ndcg_change
from losses
inner join geofair_new_items as entered on entered.run = losses.run
left join accuracy on accuracy.run = losses.run
