-- One row per scheme and country that the scheme names. Every other country is in 'rest'.
with counted as (
    select
        labels.item_id,
        labels.country,
        count(*) over (partition by labels.item_id) as countries
    from geofair_item_countries as labels
    cross join geofair_settings as settings
    where labels.country is not null
        and (settings.coproductions = 'split' or labels."position" = 1)
),

largest as (
    select counted.country
    from counted
    inner join geofair_listed_items as items on items.item_id = counted.item_id
    group by counted.country
    -- Rounded, so that the order of a sum cannot settle a draw.
    order by
        round(
            cast(sum(case when items.in_catalogue then cast(1 as double) / counted.countries else 0 end)
                as decimal(38, 12)),
            6
        ) desc,
        counted.country asc
    limit 1
)

select 'majority' as scheme, country, country as group_name from largest
union all
select 'continent' as scheme, country, continent as group_name from geofair_countries
union all
select 'country' as scheme, country, country as group_name from geofair_countries
union all
select scheme, country, group_name from geofair_country_groups
