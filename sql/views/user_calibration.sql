-- One row per run, scheme and user with labelled items both in their list and among their training ratings.
-- The distance is the total variation between the groups' shares of the two: 0 if alike, 1 if they share none.
with members as not materialized (
    select scheme, item_id, group_name, weight from item_groups where group_name <> 'unknown'
),

rated as (
    select ratings.user_id, members.scheme, members.group_name, sum(members.weight) as amount
    from ratings
    inner join members on members.item_id = ratings.item_id
    where ratings.part = 'train' and ratings.is_latest
    group by ratings.user_id, members.scheme, members.group_name
),

histories as (
    select
        user_id,
        scheme,
        group_name,
        amount / sum(amount) over (partition by user_id, scheme) as share
    from rated
),

shown as (
    select top_k.run, top_k.user_id, members.scheme, members.group_name, sum(members.weight) as amount
    from top_k
    inner join members on members.item_id = top_k.item_id
    group by top_k.run, top_k.user_id, members.scheme, members.group_name
),

lists as (
    select run, user_id, scheme, sum(amount) as amount from shown group by run, user_id, scheme
)

select
    shown.run as run,
    shown.scheme as scheme,
    shown.user_id as user_id,
    -- Both sets of shares add up to 1, so what the list has in excess is half of all the differences.
    sum(greatest(shown.amount / lists.amount - coalesce(histories.share, 0), 0)) as calibration
from shown
inner join lists on lists.run = shown.run and lists.user_id = shown.user_id and lists.scheme = shown.scheme
semi join histories as known on known.user_id = shown.user_id and known.scheme = shown.scheme
left join histories
    on histories.user_id = shown.user_id
    and histories.scheme = shown.scheme
    and histories.group_name = shown.group_name
group by shown.run, shown.scheme, shown.user_id
