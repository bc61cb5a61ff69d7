-- One row per run, with the reason why it cannot be scored against the test ratings, or null if it can.
-- Lists from elsewhere betray another split by holding items that this one has in training.
-- A re-ranked run answers for its own lists, and for those that it was made from.
with listed as (
    select run, 1 as own, 1 as plain, user_id, item_id from top_k
    union all
    -- Those had as many slots, and differ only by the items that came in or went out.
    select run, 0 as own, case when old_rank <= k then 1 else -1 end as plain, user_id, item_id
    from geofair_moves
    where old_rank > k or new_rank is null
),

seen as (
    select listed.run, sum(listed.own) as own, sum(listed.plain) as plain
    from listed
    semi join (select user_id, item_id from ratings where part = 'train' and is_latest) as training
        on training.user_id = listed.user_id and training.item_id = listed.item_id
    group by listed.run
),

by_run as (
    select
        shown.run,
        coalesce(seen.own, 0) / shown.slots as seen_share,
        greatest(seen.own, seen.plain) / shown.slots as most_seen
    from geofair_list_sizes as shown
    left join seen on seen.run = shown.run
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
