-- One row per run: NDCG, precision, recall, MRR and hit rate at k, averaged over its users with a relevant test item,
-- and the share of the catalogue that it shows. `withheld` says why the averages are null.
--
-- Sums are taken in decimals, which give the same result in any order.
with means as (
    select
        run,
        count(*) as users,
        avg(cast(ndcg as decimal(18, 17))) as ndcg,
        avg(cast("precision" as decimal(18, 17))) as "precision",
        avg(cast(recall as decimal(18, 17))) as recall,
        avg(cast(mrr as decimal(18, 17))) as mrr,
        avg(cast(hit_rate as decimal(18, 17))) as hit_rate
    from geofair_user_accuracy
    group by run
)

select
    scorable.run as run,
    means.ndcg as ndcg,
    means."precision" as "precision",
    means.recall as recall,
    covered.coverage as coverage,
    coalesce(means.users, 0) as users_scored,
    (select count(distinct user_id) from geofair_relevant) as test_users,
    scorable.seen_share as seen_share,
    coalesce(scorable.withheld, case when means.run is null then 'no user has a relevant test item' end)
        as withheld,
    means.mrr as mrr,
    means.hit_rate as hit_rate
from geofair_scorable as scorable
left join means on means.run = scorable.run and scorable.withheld is null
left join catalogue_use as covered on covered.run = scorable.run
