-- One row per name in the country table that was not recognised, with the number of items that carry it.
create table unrecognised_countries (
    name varchar not null,
    items bigint not null,
    example_item varchar not null
)
