-- One row per run: NDCG, precision and recall at k, averaged over its users with a relevant test item,
-- and the share of the catalogue that it shows. `withheld` says why the first three are null.
with means as (
    select
        run,
        count(*) as users,
        avg(ndcg order by user_id) as ndcg,
        avg("precision" order by user_id) as "precision",
        avg(recall order by user_id) as recall
    from geofair_user_scores
    group by run
),

catalogue as (
    select item_id from geofair_items where in_catalogue
    union all
    select distinct item_id from ratings where not exists (select 1 from geofair_items)
),

covered as (
    select top_k.run, count(distinct top_k.item_id) as items
    from top_k
    inner join catalogue on catalogue.item_id = top_k.item_id
    group by top_k.run
)

select
    scorable.run as run,
    means.ndcg as ndcg,
    means."precision" as "precision",
    means.recall as recall,
    coalesce(covered.items, 0) / nullif((select count(*) from catalogue), 0) as coverage,
    coalesce(means.users, 0) as users_scored,
    (select count(distinct user_id) from geofair_relevant) as test_users,
    scorable.seen_share as seen_share,
    coalesce(scorable.withheld, case when means.run is null then 'no user has a relevant test item' end)
        as withheld
from geofair_scorable as scorable
left join means on means.run = scorable.run and scorable.withheld is null
left join covered on covered.run = scorable.run
