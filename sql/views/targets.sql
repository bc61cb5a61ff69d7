-- One row per scheme, basis, segment and group that has a target. A null segment stands for all users.
-- Built-in bases give shares of the labelled slots, and the user's own give shares of all slots.
select
    scheme as scheme,
    basis as basis,
    nullif(segment, '') as segment,
    group_name as group_name,
    share as min_share,
    share as max_share
from geofair_basis_shares
where share is not null
union all
select scheme, basis, segment, group_name, min_share, max_share
from geofair_own_targets
