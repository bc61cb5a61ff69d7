-- Sorts by user and the given rank.
create or replace table source as
select * from source order by user_id, rank
