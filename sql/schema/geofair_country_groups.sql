-- One row per scheme of the user's own and listed country. A country is in one group of a scheme.
create table geofair_country_groups (
    scheme varchar not null,
    country varchar not null,
    group_name varchar not null
)
