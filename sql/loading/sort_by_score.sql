-- Sorts by user and falling score. Item ids settle ties, so that the order of the rows changes nothing.
create or replace table source as
select * from source order by user_id, score desc, item_id
