-- One row per partition of the catalogue and item in it. geofair_segment_partitions says which a segment offers.
--
-- The partitions are the whole catalogue, the items on offer everywhere, and each segment's further items.
-- Segments share the first two, so that no query has a row for every segment and item.
select 'whole' as partition_name, item_id as item_id from geofair_items where in_catalogue
union all
select distinct
    case when own.segment is null then 'everywhere' else concat('only in ', own.segment) end as partition_name,
    own.item_id as item_id
from geofair_catalogue as own
left join geofair_catalogue as shared on shared.item_id = own.item_id and shared.segment is null
where own.segment is null or shared.item_id is null
