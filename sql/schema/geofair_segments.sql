-- One row per user who has a segment. The others form the segment 'unassigned'.
create table geofair_segments (
    user_id bigint not null,
    segment varchar not null
)
