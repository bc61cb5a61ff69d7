-- One row per run, scheme, group and rank at which the group is shown, with its share of the labelled slots there.
with by_group as (
    select
        counts.run,
        profiles.scheme,
        profiles.group_name,
        counts.rank,
        cast(sum(cast(counts.slots * profiles.weight as decimal(38, 18))) as double) as slots,
        sum(cast(case when profiles.counts_item then counts.slots else 0 end as decimal(38, 18))) as slots_once
    from geofair_counts as counts
    inner join geofair_profiles as profiles on profiles.profile_id = counts.profile_id
    where counts.granularity = 'run' and counts.pooled and profiles.group_name <> 'unknown'
    group by counts.run, profiles.scheme, profiles.group_name, counts.rank
)

select
    run as run,
    scheme as scheme,
    group_name as group_name,
    rank as rank,
    slots as slots,
    slots / nullif(cast(sum(slots_once) over (partition by run, scheme, rank) as double), 0) as share
from by_group
