-- One row per segment and partition of geofair_availability that it offers.
--
-- A segment offers its own rows of the catalogue and those that name no segment. With neither, it offers the whole.
select
    populations.segment as segment,
    case
        when both_partitions.is_own then concat('only in ', populations.segment)
        when named.segment is null and shared.items = 0 then 'whole'
        else 'everywhere'
    end as partition_name
from geofair_populations as populations
cross join (select true as is_own union all select false as is_own) as both_partitions
cross join (select count(*) as items from geofair_catalogue where segment is null) as shared
left join (select distinct segment from geofair_catalogue) as named on named.segment = populations.segment
where not populations.pooled
