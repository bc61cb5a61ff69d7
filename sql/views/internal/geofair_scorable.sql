-- One row per run, with the reason why it cannot be scored against the test ratings, or null if it can.
--
-- Lists from elsewhere may have been made under another split. The sign of that is that over 1% of their slots hold
-- an item that the user has in training. A re-ranked run is tested on its own lists, and on those before the repair.
with listed as (
    select run, 1 as in_own_lists, 1 as before_repair, user_id, item_id from top_k
    union all
    -- The lists before a repair are the run's own, plus the items that went out, less those that came in.
    select run, 0 as in_own_lists, case when old_rank <= k then 1 else -1 end as before_repair, user_id, item_id
    from geofair_moves
    where old_rank > k or new_rank is null
),

seen as (
    select listed.run, sum(listed.in_own_lists) as in_own_lists, sum(listed.before_repair) as before_repair
    from listed
    semi join (select user_id, item_id from ratings where part = 'train' and is_latest) as training
        on training.user_id = listed.user_id and training.item_id = listed.item_id
    group by listed.run
),

by_run as (
    select
        sizes.run,
        coalesce(seen.in_own_lists, 0) / sizes.slots as seen_share,
        greatest(seen.in_own_lists, seen.before_repair) / sizes.slots as most_seen
    from geofair_list_sizes as sizes
    left join seen on seen.run = sizes.run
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
