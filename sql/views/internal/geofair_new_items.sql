-- One row per re-ranked run: how many items are new to its lists, and from which ranks they came.
--
-- If the plain lists have a negative score, their sum is no measure of size, and a share of it means nothing.
select
    run as run,
    count(case when old_rank > k then 1 end) as new_items,
    quantile_cont(case when old_rank > k then old_rank end, 0.5) as median_old_rank,
    max(case when old_rank > k then old_rank end) as deepest_old_rank,
    bool_or(old_rank <= k and score < 0) as has_negative_scores
from geofair_moves
group by run
