-- One row: how many rows and users there are.
select count(*) as n_rows, count(distinct user_id) as users from source
