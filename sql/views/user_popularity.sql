-- One row per run and user, with the mean number of training users that the items in the list have.
with counts as (
    select item_id, count(*) as users from ratings where part = 'train' and is_latest group by item_id
)

select
    top_k.run as run,
    top_k.user_id as user_id,
    avg(coalesce(counts.users, 0)) as popularity
from top_k
left join counts on counts.item_id = top_k.item_id
where exists (select 1 from counts)
group by top_k.run, top_k.user_id
