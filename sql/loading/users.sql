-- One row: how many users there are.
select count(distinct user_id) as users from source
