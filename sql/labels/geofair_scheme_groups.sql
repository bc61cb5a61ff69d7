-- One row per scheme and group. A group that the user named has its row even if no item is in it.
with members as (
    select scheme, group_name from geofair_profiles
    union
    select scheme, group_name from geofair_country_groups
    union
    select scheme, group_name from geofair_item_labels where group_name is not null
    union
    select scheme, group_name from geofair_own_targets
)

select
    members.scheme,
    members.group_name,
    rules.coproductions
from members
inner join geofair_scheme_rules as rules on rules.scheme = members.scheme
