-- One row per scheme, pooled and per segment, with a fingerprint of the memberships that a re-rank rests on.
select scheme as scheme, false as per_segment, labels_id as labels_id
from geofair_groups
where group_name = 'unknown'
union all
select
    scheme as scheme,
    true as per_segment,
    concat(labels_id, (select hex(sum(md5_number_lower(concat(user_id, '|', segment)))) from geofair_segments))
        as labels_id
from geofair_groups
where group_name = 'unknown'
