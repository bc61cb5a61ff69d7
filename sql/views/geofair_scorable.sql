-- One row per run, with the reason why it cannot be scored against the test ratings, or null if it can.
-- Lists from elsewhere betray another split by holding items that this one has in training.
with seen as (
    select top_k.run, count(*) as slots
    from top_k
    inner join ratings on ratings.user_id = top_k.user_id and ratings.item_id = top_k.item_id
    where ratings.part = 'train' and ratings.is_latest
    group by top_k.run
),

shown as (
    select run, count(*) as slots from top_k group by run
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
