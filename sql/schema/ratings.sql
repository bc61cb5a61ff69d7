-- One row per rating as loaded, repeats included. Only the rows with is_latest count.
create table ratings (
    user_id bigint not null,
    item_id bigint not null,
    rating double,
    -- Numbers as 64-bit floats, dates as seconds since 1970.
    "timestamp" double,
    -- 'train' or 'test'. Without a split every row is 'train'.
    part varchar not null,
    is_latest boolean not null,
    -- An interaction that carries no opinion: it counts as a rating, and has no part in a mean.
    is_implicit boolean not null
)
