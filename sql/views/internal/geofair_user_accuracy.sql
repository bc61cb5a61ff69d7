-- One row per run and user who has a list and a relevant test item, whichever split the run was made under.
-- NDCG has binary gain and the ideal that the user's relevant items allow within k.
with relevant_counts as (
    select user_id, count(*) as relevant from geofair_relevant group by user_id
),

hits_by_user as (
    select
        top_k.run,
        top_k.user_id,
        count(*) as hits,
        min(top_k.rank) as first_hit,
        cast(sum(cast(ranks.weight as decimal(18, 16))) as double) as gain
    from top_k
    inner join geofair_relevant as relevant
        on relevant.user_id = top_k.user_id and relevant.item_id = top_k.item_id
    inner join geofair_discounts as ranks on ranks.rank = top_k.rank
    group by top_k.run, top_k.user_id
)

select
    first_rows.run as run,
    first_rows.user_id as user_id,
    coalesce(hits_by_user.gain, 0) / ideal.gain as ndcg,
    coalesce(hits_by_user.hits, 0) / runs.k as "precision",
    coalesce(hits_by_user.hits, 0) / relevant_counts.relevant as recall,
    coalesce(1 / hits_by_user.first_hit, 0) as mrr,
    cast(hits_by_user.hits is not null as double) as hit_rate
from top_k as first_rows
inner join geofair_runs as runs on runs.run = first_rows.run
inner join relevant_counts on relevant_counts.user_id = first_rows.user_id
inner join geofair_ideal_gains as ideal on ideal.hits = least(relevant_counts.relevant, runs.k)
left join hits_by_user
    on hits_by_user.run = first_rows.run and hits_by_user.user_id = first_rows.user_id
where first_rows.rank = 1
