-- The rows, with each user's together and as they came.
select * exclude (row_no) from source order by user_id, row_no
