-- One row per run, with the reason why it cannot be scored against the test ratings, or null if it can.
--
-- Lists from elsewhere may have been made under another split. The sign of that is that over 1% of their slots hold
-- an item that the user has in training. A re-ranked run is tested on its own lists, and on those before the repair.
select
    runs.run as run,
    seen.seen_share as seen_share,
    case
        when settings.split_id is null then 'no test ratings'
        when runs.split_id <> settings.split_id then 'made under another split'
        when runs.split_id is null and not runs.allow_seen and seen.most_seen > 0.01
            then 'lists hold training items'
    end as withheld
from geofair_runs as runs
cross join geofair_settings as settings
inner join geofair_seen_shares as seen on seen.run = runs.run
