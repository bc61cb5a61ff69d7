-- One row per scheme and group, 'unknown' included, with the scheme's rule for co-productions.
create table geofair_groups (
    scheme varchar not null,
    group_name varchar not null,
    coproductions varchar not null,
    -- A fingerprint of the scheme's memberships.
    labels_id varchar
)
