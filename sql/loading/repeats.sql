-- One row: how many users have a value of this column twice, and the least such user and value.
with repeated as (
    select user_id, value
    from (select user_id, columns([$column]) as value from source)
    group by user_id, value
    having count(*) > 1
)

select count(distinct user_id) as users, min((user_id, value)) as first from repeated
