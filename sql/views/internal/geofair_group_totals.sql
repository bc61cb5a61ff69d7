-- One row per run, granularity, day, surface, population, scheme and group, with its slots, exposure and clicks
-- beside those of all groups.
--
--     slots    = the sum over slots of (the item's membership of the group)
--     exposure = the sum over slots of (the item's membership of the group) * (the weight of the rank)
--
-- A co-production can count in full for several groups, so the totals cannot add up the groups. They add up the
-- amounts named `_once`, which count each item in just one of its groups.
-- Sums are taken in decimals, which give the same result in any order.
with by_profile as (
    select
        counts.run, counts.granularity, counts."day", counts.surface, counts.pooled, counts.segment,
        counts.profile_id,
        cast(sum(cast(counts.slots as decimal(38, 18))) as double) as slots,
        cast(sum(cast(counts.slots * ranks.weight as decimal(38, 18))) as double) as exposure,
        coalesce(sum(counts.clicks), 0) as clicks
    from geofair_counts as counts
    inner join geofair_weight_by_rank as ranks on ranks.run = counts.run and ranks.rank = counts.rank
    group by
        counts.run, counts.granularity, counts."day", counts.surface, counts.pooled, counts.segment, counts.profile_id
),

memberships as (
    select
        totals.run, totals.granularity, totals."day", totals.surface, totals.pooled, totals.segment,
        profiles.scheme, profiles.group_name, profiles.weight, profiles.counts_item,
        totals.slots, totals.exposure, totals.clicks
    from by_profile as totals
    inner join geofair_profiles as profiles on profiles.profile_id = totals.profile_id
    union all
    -- A group that nobody was shown must still get a row: it is the worst case.
    select
        periods.run, periods.granularity, periods."day", periods.surface, populations.pooled, populations.segment,
        all_groups.scheme, all_groups.group_name,
        0 as weight, false as counts_item, 0 as slots, 0 as exposure, 0 as clicks
    from geofair_periods as periods
    cross join geofair_populations as populations
    cross join geofair_groups as all_groups
),

by_group as (
    select
        run, granularity, "day", surface, pooled, segment, scheme, group_name,
        cast(sum(cast(slots * weight as decimal(38, 18))) as double) as slots,
        cast(sum(cast(exposure * weight as decimal(38, 18))) as double) as exposure,
        cast(sum(cast(clicks * weight as decimal(38, 18))) as double) as clicks,
        sum(cast(case when counts_item then slots else 0 end as decimal(38, 18))) as slots_once,
        sum(cast(case when counts_item then exposure else 0 end as decimal(38, 18))) as exposure_once,
        sum(case when counts_item then clicks else 0 end) as clicks_once
    from memberships
    group by run, granularity, "day", surface, pooled, segment, scheme, group_name
)

select
    run as run,
    granularity as granularity,
    "day" as "day",
    surface as surface,
    pooled as pooled,
    segment as segment,
    scheme as scheme,
    group_name as group_name,
    slots as slots,
    exposure as exposure,
    clicks as clicks,
    cast(sum(slots_once) over every_group as double) as all_slots,
    cast(sum(exposure_once) over every_group as double) as all_exposure,
    sum(clicks_once) over every_group as all_clicks,
    cast(sum(case when group_name <> 'unknown' then slots_once else 0 end) over every_group as double)
        as labelled_slots,
    cast(sum(case when group_name <> 'unknown' then exposure_once else 0 end) over every_group as double)
        as labelled_exposure,
    sum(case when group_name <> 'unknown' then clicks_once else 0 end) over every_group as labelled_clicks
from by_group
window every_group as (partition by run, granularity, "day", surface, pooled, scheme, segment)
