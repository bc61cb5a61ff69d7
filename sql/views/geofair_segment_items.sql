-- One row per segment and item on offer there: its own rows of the catalogue and those that name no segment.
-- A segment with neither has the whole catalogue.
with offered as (
    select distinct audiences.segment, catalogue.item_id
    from geofair_audiences as audiences
    inner join geofair_catalogue as catalogue on catalogue.segment = audiences.segment
    union
    select audiences.segment, catalogue.item_id
    from geofair_audiences as audiences
    cross join geofair_catalogue as catalogue
    where not audiences.pooled and catalogue.segment is null
)

select segment as segment, item_id as item_id from offered
union all
select audiences.segment as segment, items.item_id as item_id
from geofair_audiences as audiences
cross join geofair_items as items
where not audiences.pooled
    and items.in_catalogue
    and not exists (select 1 from offered where offered.segment = audiences.segment)
