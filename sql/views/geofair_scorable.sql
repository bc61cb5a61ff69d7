-- One row per run, with the reason why it cannot be scored against the test ratings, or null if it can.
-- Lists from elsewhere betray another split by holding items that this one has in training.
-- A re-ranked run answers for its own lists, and for those that it was made from.
with listed as (
    select run, true as own, user_id, item_id from top_k
    union all
    select run, false as own, user_id, item_id from geofair_moves where old_rank <= k
),

seen as (
    select listed.run, listed.own, count(*) as slots
    from listed
    inner join ratings on ratings.user_id = listed.user_id and ratings.item_id = listed.item_id
    where ratings.part = 'train' and ratings.is_latest
    group by listed.run, listed.own
),

shown as (
    select run, own, count(*) as slots from listed group by run, own
),

by_run as (
    select
        shown.run,
        coalesce(max(case when shown.own then seen.slots / shown.slots end), 0) as seen_share,
        max(seen.slots / shown.slots) as most_seen
    from shown
    left join seen on seen.run = shown.run and seen.own = shown.own
    group by shown.run
)

select
    runs.run as run,
    by_run.seen_share as seen_share,
    case
        when settings.split_id is null then 'no test ratings'
        when runs.split_id <> settings.split_id then 'made under another split'
        when runs.split_id is null and not runs.allow_seen and by_run.most_seen > 0.01
            then 'lists hold training items'
    end as withheld
from geofair_runs as runs
cross join geofair_settings as settings
inner join by_run on by_run.run = runs.run
