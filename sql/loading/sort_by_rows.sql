-- Sorts by user and then as they came.
create or replace table source as
select * from source order by user_id, rowid
