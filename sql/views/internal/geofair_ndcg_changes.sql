-- One row per re-ranked run with a relevant test item in its lists, before or after: the sum of the changes in NDCG.
with relevant_counts as (
    select user_id, count(*) as relevant from geofair_relevant group by user_id
),

-- A relevant item gains the weight of its new rank, and loses that of its old one if that was in the top k.
by_user as (
    select
        moves.run,
        moves.k,
        moves.user_id,
        sum(coalesce(now.weight, 0) - coalesce(was.weight, 0) order by moves.old_rank) as gain
    from geofair_moves as moves
    inner join geofair_relevant as relevant on relevant.user_id = moves.user_id and relevant.item_id = moves.item_id
    left join geofair_discounts as now on now.rank = moves.new_rank
    left join geofair_discounts as was on was.rank = moves.old_rank and moves.old_rank <= moves.k
    group by moves.run, moves.k, moves.user_id
)

select
    by_user.run as run,
    sum(by_user.gain / ideal.gain order by by_user.user_id) as total_change
from by_user
inner join relevant_counts on relevant_counts.user_id = by_user.user_id
inner join geofair_ideal_gains as ideal on ideal.hits = least(relevant_counts.relevant, by_user.k)
group by by_user.run
