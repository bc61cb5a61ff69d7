-- One row per population, scheme, basis and group, with the range that its shares should lie in.
-- A group with no target of the user's own is free: its range is 0 to 1.
with own_bases as (
    select scheme, basis, count(segment) > 0 as names_segments
    from geofair_own_targets
    group by scheme, basis
)

select
    pooled as pooled,
    segment as segment,
    scheme as scheme,
    basis as basis,
    group_name as group_name,
    share as min_share,
    share as max_share,
    false as is_own
from geofair_basis_shares
union all
select
    populations.pooled as pooled,
    populations.segment as segment,
    own_bases.scheme as scheme,
    own_bases.basis as basis,
    all_groups.group_name as group_name,
    coalesce(for_segment.min_share, for_all.min_share, 0) as min_share,
    coalesce(for_segment.max_share, for_all.max_share, 1) as max_share,
    true as is_own
from own_bases
inner join geofair_groups as all_groups
    on all_groups.scheme = own_bases.scheme and all_groups.group_name <> 'unknown'
cross join geofair_populations as populations
left join geofair_own_targets as for_segment
    on for_segment.scheme = own_bases.scheme
    and for_segment.basis = own_bases.basis
    and for_segment.group_name = all_groups.group_name
    and for_segment.segment = populations.segment
left join geofair_own_targets as for_all
    on for_all.scheme = own_bases.scheme
    and for_all.basis = own_bases.basis
    and for_all.group_name = all_groups.group_name
    and for_all.segment is null
-- Targets that name segments are never pooled.
where not (populations.pooled and own_bases.names_segments)
