-- One row per day, cut, scheme, group, measure and kind of basis, with the sums over clusters that a margin needs.
-- A cluster has y of the group out of n: all its slots on a basis of the user's own, or else its labelled ones.
-- `cut` stands for the run, surface and segment, since each further key would slow the largest step by a fifth.
-- Each step is read once, so that a filter on the day or the scheme reaches the impressions.
with by_cluster as (
    select
        "day", scheme, group_name,
        hash(run, surface, segment, cluster) as member,
        min(hash(run, surface, segment)) as cut,
        bool_and(cluster is not null) as clustered,
        sum(traffic * part) as slots,
        sum(traffic * part * rank_weight) as exposure,
        sum(traffic * once) as slots_once,
        sum(traffic * once * rank_weight) as exposure_once
    from geofair_margin_observations
    group by "day", scheme, group_name, member
),

sized as (
    select
        *,
        sum(slots_once) over own as all_slots,
        sum(exposure_once) over own as all_exposure,
        sum(case when group_name <> 'unknown' then slots_once else 0 end) over own as named_slots,
        sum(case when group_name <> 'unknown' then exposure_once else 0 end) over own as named_exposure
    from by_cluster
    window own as (partition by member, "day", scheme)
),

-- A cluster's n is the sum of its groups' parts, so the sums of n, n^2 and n^3 come in parts too.
by_group as (
    select
        "day", scheme, cut, group_name,
        bool_and(clustered) as clustered,
        unnest(['visibility', 'visibility', 'exposure', 'exposure']) as measure,
        unnest([true, false, true, false]) as is_own,
        unnest([sum(slots), sum(slots), sum(exposure), sum(exposure)]) as y,
        unnest([
            sum(slots * slots), sum(slots * slots), sum(exposure * exposure), sum(exposure * exposure)
        ]) as yy,
        unnest([
            sum(slots * all_slots), sum(slots * named_slots),
            sum(exposure * all_exposure), sum(exposure * named_exposure)
        ]) as yn,
        unnest([sum(slots_once), sum(slots_once), sum(exposure_once), sum(exposure_once)]) as n,
        unnest([
            sum(slots_once * all_slots), sum(slots_once * named_slots),
            sum(exposure_once * all_exposure), sum(exposure_once * named_exposure)
        ]) as nn,
        unnest([
            sum(slots_once * all_slots * all_slots), sum(slots_once * named_slots * named_slots),
            sum(exposure_once * all_exposure * all_exposure), sum(exposure_once * named_exposure * named_exposure)
        ]) as nnn
    from sized
    group by "day", scheme, cut, group_name
)

select
    "day" as "day",
    scheme as scheme,
    cut as cut,
    group_name as group_name,
    measure as measure,
    is_own as is_own,
    bool_and(clustered) over whole as clustered,
    y as y,
    yy as yy,
    yn as yn,
    sum(n) over whole as n,
    sum(nn) over whole as nn,
    sum(nnn) over whole as nnn
from by_group
where is_own or group_name <> 'unknown'
window whole as (partition by "day", scheme, cut, measure, is_own)
