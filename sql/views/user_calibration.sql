-- One row per run, scheme and user with labelled items both in their list and among their training ratings.
-- The distance is the total variation between the groups' shares of the two: 0 if alike, 1 if they share none.
with members as (
    -- Numbers join and group faster than names.
    select
        scheme,
        item_id,
        weight,
        dense_rank() over (order by scheme) as scheme_no,
        dense_rank() over (order by scheme, group_name) as group_no
    from item_groups
    where group_name <> 'unknown'
),

rated as (
    select ratings.user_id, members.scheme_no, members.group_no, sum(members.weight) as amount
    from ratings
    inner join members on members.item_id = ratings.item_id
    where ratings.part = 'train' and ratings.is_latest
    group by ratings.user_id, members.scheme_no, members.group_no
),

histories as (
    select user_id, scheme_no, sum(amount) as amount from rated group by user_id, scheme_no
),

shown as (
    select top_k.run, top_k.user_id, members.scheme_no, members.group_no, sum(members.weight) as amount
    from top_k
    inner join members on members.item_id = top_k.item_id
    group by top_k.run, top_k.user_id, members.scheme_no, members.group_no
),

lists as (
    select run, user_id, scheme_no, sum(amount) as amount from shown group by run, user_id, scheme_no
),

-- Both sets of shares add up to 1, so what the list has in excess is half of all the differences.
distances as (
    select
        shown.run,
        shown.user_id,
        shown.scheme_no,
        sum(greatest(shown.amount / lists.amount - coalesce(rated.amount, 0) / histories.amount, 0)) as excess
    from shown
    inner join lists using (run, user_id, scheme_no)
    inner join histories using (user_id, scheme_no)
    left join rated on rated.user_id = shown.user_id and rated.group_no = shown.group_no
    group by shown.run, shown.user_id, shown.scheme_no
)

select
    distances.run as run,
    schemes.scheme as scheme,
    distances.user_id as user_id,
    distances.excess as calibration
from distances
inner join (select distinct scheme, scheme_no from members) as schemes using (scheme_no)
