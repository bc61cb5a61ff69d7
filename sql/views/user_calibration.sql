-- One row per run, scheme and user with labelled items both in their list and among their training ratings.
-- The distance is the total variation between the groups' shares of the two: 0 if alike, 1 if they share none.
-- Every step keeps the scheme among its keys, so that a filter on it reaches the labels.
with members as (
    -- A hash joins and groups faster than a name.
    select scheme, item_id, weight, hash(group_name) as group_key
    from item_groups
    where group_name <> 'unknown'
),

rated as (
    select ratings.user_id, members.scheme, members.group_key, sum(members.weight) as amount
    from ratings
    inner join members on members.item_id = ratings.item_id
    where ratings.part = 'train' and ratings.is_latest
    group by ratings.user_id, members.scheme, members.group_key
),

histories as (
    select user_id, scheme, sum(amount) as amount from rated group by user_id, scheme
),

shown as (
    select top_k.run, top_k.user_id, members.scheme, members.group_key, sum(members.weight) as amount
    from top_k
    inner join members on members.item_id = top_k.item_id
    group by top_k.run, top_k.user_id, members.scheme, members.group_key
),

lists as (
    select run, user_id, scheme, sum(amount) as amount from shown group by run, user_id, scheme
)

-- Both sets of shares add up to 1, so what the list has in excess is half of all the differences.
select
    shown.run as run,
    shown.scheme as scheme,
    shown.user_id as user_id,
    sum(greatest(shown.amount / lists.amount - coalesce(rated.amount, 0) / histories.amount, 0)) as calibration
from shown
inner join lists using (run, user_id, scheme)
inner join histories using (user_id, scheme)
left join rated using (user_id, scheme, group_key)
group by shown.run, shown.scheme, shown.user_id
