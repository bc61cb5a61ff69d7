-- One row per scheme, listed item and group, with the part of the item that counts for the group.
--
-- The rule 'split' gives each of an item's n labels 1/n, and 'first' keeps only the first. 'whole' gives 1 to each
-- named group, and to 'rest' only when the item is in none of them.
with labels as (
    select
        rules.scheme,
        rules.coproductions,
        items.item_id,
        countries."position",
        case
            when countries.country is null then 'unknown'
            else coalesce(named.group_name, 'rest')
        end as group_name
    from geofair_scheme_rules as rules
    cross join geofair_listed_items as items
    left join geofair_item_countries as countries on countries.item_id = items.item_id
    left join geofair_scheme_countries as named
        on named.scheme = rules.scheme and named.country = countries.country
    where rules.grouped_by = 'country'
    union all
    select
        rules.scheme,
        rules.coproductions,
        items.item_id,
        own."position",
        case when own.item_id is null then 'rest' else coalesce(own.group_name, 'unknown') end as group_name
    from geofair_scheme_rules as rules
    cross join geofair_listed_items as items
    left join geofair_item_labels as own on own.scheme = rules.scheme and own.item_id = items.item_id
    where rules.grouped_by = 'item'
),

parts as (
    select
        scheme,
        coproductions,
        item_id,
        group_name,
        cast(count(*) as double) as part,
        cast(sum(count(*)) over (partition by scheme, item_id) as double) as whole
    from labels
    where coproductions <> 'first' or coalesce("position", 1) = 1
    group by scheme, coproductions, item_id, group_name
)

select
    scheme,
    item_id,
    group_name,
    case when coproductions = 'whole' then 1 else part / whole end as weight
from parts
where coproductions <> 'whole' or group_name <> 'rest' or part = whole
