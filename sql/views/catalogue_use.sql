-- One row per run of lists: the share of the catalogue that it shows, and how unevenly its slots fall on it.
-- Gini is 0 if every item has as many slots, and (n - 1) / n if one of n items has them all.
with catalogue as (
    select item_id from geofair_items where in_catalogue
    union all
    select distinct item_id from ratings where not exists (select 1 from geofair_items)
),

by_item as (
    select run, item_id, count(*) as slots from top_k group by run, item_id
),

-- Items that nobody is shown take the last ranks, and add nothing to either sum.
ranked as (
    select
        by_item.run,
        by_item.slots,
        row_number() over (partition by by_item.run order by by_item.slots desc) as item_rank
    from by_item
    inner join catalogue on catalogue.item_id = by_item.item_id
)

select
    runs.run as run,
    count(ranked.item_rank) / nullif(sizes.items, 0) as coverage,
    sum((sizes.items + 1 - 2 * ranked.item_rank) * ranked.slots) / (sizes.items * sum(ranked.slots)) as gini
from geofair_runs as runs
cross join (select count(*) as items from catalogue) as sizes
left join ranked on ranked.run = runs.run
where runs.kind <> 'served'
group by runs.run, sizes.items
