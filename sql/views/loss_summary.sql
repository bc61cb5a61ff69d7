-- One row per re-ranked run: how its score loss spreads over all its users, changed or not.
-- The mean weighs users by their traffic, as the run's score loss does. In the rest each user counts once.
select
    run as run,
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
