-- One row per scheme, listed item and group, with the part of the item that counts for the group.
select
    profiles.scheme as scheme,
    items.item_id as item_id,
    profiles.group_name as group_name,
    profiles.weight as weight
from geofair_items as items
inner join geofair_profiles as profiles on profiles.profile_id = items.profile_id
