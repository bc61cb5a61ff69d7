-- One row: the format version of this store and the rules that hold for all of it.
create table geofair_settings (
    format_version integer not null,
    coproductions varchar not null default 'split',
    -- A fingerprint of the test pairs. Null while there is no split.
    split_id varchar,
    -- How the split was made, as JSON.
    split_options varchar,
    -- A test rating below this is not relevant. Null: every test rating is.
    min_relevant_rating double,
    -- Run ids are never used twice, so that a replaced parent shows.
    last_run_id integer not null default 0
)
