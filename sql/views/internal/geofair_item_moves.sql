-- One row per re-ranked run and item that it shows or took out, with the number of lists that hold the item.
select
    run as run,
    item_id as item_id,
    count(case when old_rank <= k then 1 end) as lists_before,
    count(new_rank) as lists,
    count(case when old_rank > k then 1 end) as lists_entered
from geofair_moves
group by run, item_id
