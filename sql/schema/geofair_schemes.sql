-- One row per scheme of the user's own.
create table geofair_schemes (
    scheme varchar not null,
    -- 'country' or 'item'.
    grouped_by varchar not null,
    -- 'split', 'first' or 'whole'. Null: the rule that the countries were loaded with.
    coproductions varchar
)
