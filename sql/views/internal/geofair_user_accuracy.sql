-- One row per run and user who has a list and a relevant test item, whichever split the run was made under.
-- NDCG has binary gain and the ideal that the user's relevant items allow within k.
with wanted as (
    select user_id, count(*) as relevant from geofair_relevant group by user_id
),

found as (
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
),

ideal as (
    select rank, cast(sum(cast(weight as decimal(18, 16))) over (order by rank asc) as double) as gain
    from geofair_discounts
)

select
    firsts.run as run,
    firsts.user_id as user_id,
    coalesce(found.gain, 0) / ideal.gain as ndcg,
    coalesce(found.hits, 0) / runs.k as "precision",
    coalesce(found.hits, 0) / wanted.relevant as recall,
    coalesce(1 / found.first_hit, 0) as mrr,
    cast(found.hits is not null as double) as hit_rate
from top_k as firsts
inner join geofair_runs as runs on runs.run = firsts.run
inner join wanted on wanted.user_id = firsts.user_id
inner join ideal on ideal.rank = least(wanted.relevant, runs.k)
left join found on found.run = firsts.run and found.user_id = firsts.user_id
where firsts.rank = 1
