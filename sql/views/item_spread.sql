-- One row per re-ranked run, scheme and group that is shown: how its slots, and its new ones, spread over its items.
--
-- `concentration` is the share of all the group's slots that its ten largest items hold, and `top_ten_share` the same
-- for its new slots alone. `top_item_reach` is the share of the lists that hold its most shown item.
-- A group is `boosted` if it was short of slots in any segment, and got more there. Each user counts once.
with memberships as (
    select
        moves.*,
        members.scheme,
        members.group_name,
        moves.lists_before * members.weight as slots_before,
        moves.lists * members.weight as slots,
        moves.lists_entered * members.weight as new_slots
    from geofair_item_moves as moves
    inner join item_groups as members on members.item_id = moves.item_id
    where members.group_name <> 'unknown'
),

ranked as (
    select
        *,
        row_number() over (in_group order by slots_before desc, item_id asc) as place_before,
        row_number() over (in_group order by slots desc, item_id asc) as place,
        row_number() over (in_group order by new_slots desc, item_id asc) as place_among_new,
        row_number() over (in_group order by lists desc, item_id asc) as place_by_lists
    from memberships
    window in_group as (partition by run, scheme, group_name)
),

by_group as (
    select
        run,
        scheme,
        group_name,
        count(case when lists_before > 0 then 1 end) as items_shown_before,
        count(case when lists > 0 then 1 end) as items_shown,
        count(case when lists_entered > 0 then 1 end) as items_with_new_slots,
        sum(slots_before order by item_id) as slots_before,
        sum(slots order by item_id) as slots,
        sum(new_slots order by item_id) as new_slots,
        sum(case when place_before <= 10 then slots_before end order by item_id) as top_slots_before,
        sum(case when place <= 10 then slots end order by item_id) as top_slots,
        sum(case when place_among_new <= 10 then new_slots end order by item_id) as top_new_slots,
        max(case when place_by_lists = 1 and lists > 0 then item_id end) as top_item_id,
        max(lists) as top_item_lists
    from ranked
    group by run, scheme, group_name
),

boosted as (
    select distinct run, scheme, group_name
    from rerank_outcomes
    where target > visibility_before + 1e-12 and visibility > visibility_before + 1e-12
)

select
    by_group.run as run,
    by_group.scheme as scheme,
    by_group.group_name as group_name,
    by_group.items_shown_before as items_shown_before,
    by_group.items_shown as items_shown,
    by_group.new_slots as new_slots,
    by_group.items_with_new_slots as items_with_new_slots,
    by_group.top_new_slots / nullif(by_group.new_slots, 0) as top_ten_share,
    boosted.run is not null as boosted,
    by_group.slots_before as slots_before,
    by_group.slots as slots,
    by_group.top_slots_before / nullif(by_group.slots_before, 0) as concentration_before,
    by_group.top_slots / nullif(by_group.slots, 0) as concentration,
    by_group.top_item_id as top_item_id,
    by_group.top_item_lists / runs.users as top_item_reach
from by_group
inner join geofair_runs as runs on runs.run = by_group.run
left join boosted
    on boosted.run = by_group.run and boosted.scheme = by_group.scheme and boosted.group_name = by_group.group_name
