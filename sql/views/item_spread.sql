-- One row per re-ranked run, scheme and group that is shown: how its slots, and its new ones, spread over its items.
-- A top_ten_share near 1 means that a few items took nearly all of the new slots.
with by_item as (
    select
        run,
        item_id,
        count(new_rank) as slots,
        count(case when old_rank <= k then 1 end) as slots_before,
        count(case when old_rank > k then 1 end) as new_slots
    from geofair_moves
    group by run, item_id
),

by_member as (
    select
        by_item.*,
        members.scheme,
        members.group_name,
        by_item.new_slots * members.weight as gained,
        row_number() over (
            partition by by_item.run, members.scheme, members.group_name
            order by by_item.new_slots * members.weight desc, by_item.item_id asc
        ) as item_rank
    from by_item
    inner join item_groups as members on members.item_id = by_item.item_id
    where members.group_name <> 'unknown'
)

select
    run as run,
    scheme as scheme,
    group_name as group_name,
    count(case when slots_before > 0 then 1 end) as items_shown_before,
    count(case when slots > 0 then 1 end) as items_shown,
    sum(gained order by item_rank) as new_slots,
    count(case when new_slots > 0 then 1 end) as items_with_new_slots,
    sum(case when item_rank <= 10 then gained end order by item_rank) / nullif(sum(gained order by item_rank), 0)
        as top_ten_share
from by_member
group by run, scheme, group_name
