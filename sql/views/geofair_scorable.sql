-- One row per run, with the reason why it cannot be scored against the test ratings, or null if it can.
-- Lists from elsewhere betray another split by holding items that this one has in training.
-- A re-ranked run is judged by the lists that it was made from, so it stands or falls with its parent.
with plain as (
    select runs.run, listed.user_id, listed.item_id
    from (
        select run_id, user_id, item_id, coalesce(parent_rank, rank) as plain_rank from geofair_top
        union all
        select run_id, user_id, item_id, parent_rank as plain_rank from geofair_displaced
    ) as listed
    inner join geofair_runs as runs on runs.run_id = listed.run_id
    where listed.plain_rank <= runs.k
),

seen as (
    select plain.run, count(*) as slots
    from plain
    inner join ratings on ratings.user_id = plain.user_id and ratings.item_id = plain.item_id
    where ratings.part = 'train' and ratings.is_latest
    group by plain.run
),

shown as (
    select run, count(*) as slots from plain group by run
)

select
    runs.run as run,
    coalesce(seen.slots, 0) / shown.slots as seen_share,
    case
        when settings.split_id is null then 'no test ratings'
        when runs.split_id <> settings.split_id then 'made under another split'
        when runs.split_id is null and not runs.allow_seen and seen.slots > 0.01 * shown.slots
            then 'lists hold training items'
    end as withheld
from geofair_runs as runs
cross join geofair_settings as settings
inner join shown on shown.run = runs.run
left join seen on seen.run = runs.run
