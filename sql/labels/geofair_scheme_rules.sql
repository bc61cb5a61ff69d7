-- One row per scheme, built in or the user's own, with its rule for co-productions.
select
    built_in.scheme,
    'country' as grouped_by,
    settings.coproductions
from (values ('majority'), ('continent'), ('country')) as built_in (scheme)
cross join geofair_settings as settings
where exists (select 1 from geofair_item_countries)
union all
select
    own.scheme,
    own.grouped_by,
    coalesce(own.coproductions, settings.coproductions) as coproductions
from geofair_schemes as own
cross join geofair_settings as settings
