-- One row per run, audience, scheme and group, with its slots and exposure beside those of all groups.
-- Sums are taken in decimals, which give the same result in any order.
with by_profile as (
    select
        counts.run,
        counts.pooled,
        counts.segment,
        counts.profile_id,
        cast(sum(counts.slots) as double) as slots,
        cast(sum(cast(counts.slots * ranks.weight as decimal(38, 18))) as double) as exposure
    from geofair_slot_counts as counts
    inner join geofair_rank_weights as ranks on ranks.rank = counts.rank
    group by counts.run, counts.pooled, counts.segment, counts.profile_id
),

parts as (
    select
        shown.run, shown.pooled, shown.segment, profiles.scheme, profiles.group_name,
        profiles.weight, profiles.counts_item, shown.slots, shown.exposure
    from by_profile as shown
    inner join geofair_profiles as profiles on profiles.profile_id = shown.profile_id
    union all
    -- A group that nobody was shown must still get a row: it is the worst case.
    select
        runs.run, audiences.pooled, audiences.segment, known.scheme, known.group_name,
        0 as weight, false as counts_item, 0 as slots, 0 as exposure
    from geofair_runs as runs
    cross join geofair_audiences as audiences
    cross join geofair_groups as known
),

by_group as (
    select
        run, pooled, segment, scheme, group_name,
        cast(sum(cast(slots * weight as decimal(38, 18))) as double) as slots,
        cast(sum(cast(exposure * weight as decimal(38, 18))) as double) as exposure,
        sum(case when counts_item then slots else 0 end) as slots_once,
        sum(cast(case when counts_item then exposure else 0 end as decimal(38, 18))) as exposure_once
    from parts
    group by run, pooled, segment, scheme, group_name
)

select
    run as run,
    pooled as pooled,
    segment as segment,
    scheme as scheme,
    group_name as group_name,
    slots as slots,
    exposure as exposure,
    sum(slots_once) over lists as all_slots,
    cast(sum(exposure_once) over lists as double) as all_exposure,
    sum(case when group_name <> 'unknown' then slots_once else 0 end) over lists as labelled_slots,
    cast(sum(case when group_name <> 'unknown' then exposure_once else 0 end) over lists as double)
        as labelled_exposure
from by_group
window lists as (partition by run, pooled, segment, scheme)
