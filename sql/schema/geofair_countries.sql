-- One row per country or former state that can be recognised, with its English name and its continent.
create table geofair_countries (
    country varchar not null,
    name varchar not null,
    continent varchar not null
)
