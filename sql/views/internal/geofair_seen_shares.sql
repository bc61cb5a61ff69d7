-- One row per run of lists, with the share of its slots that hold an item that the user has in training.
--
-- For a re-ranked run, `most_seen` is the larger of that share and the same for its lists before the repair.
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
)

select
    sizes.run as run,
    coalesce(seen.in_own_lists, 0) / sizes.slots as seen_share,
    greatest(seen.in_own_lists, seen.before_repair) / sizes.slots as most_seen
from geofair_list_sizes as sizes
left join seen on seen.run = sizes.run
