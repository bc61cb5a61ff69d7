-- One row per day, cut, scheme, group, measure and kind of basis, with the sums over clusters that a margin needs.
-- A cluster has y of the group out of n: all its slots on a basis of the user's own, or else its labelled ones.
-- `cut` stands for the run, surface and segment, since each further key would slow the largest step by a fifth.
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
    from geofair_asked_draws
    group by "day", scheme, group_name, member
),

totals as (
    select
        "day", scheme, member, min(cut) as cut, bool_and(clustered) as clustered,
        sum(slots_once) as all_slots,
        sum(exposure_once) as all_exposure,
        sum(case when group_name <> 'unknown' then slots_once else 0 end) as slots,
        sum(case when group_name <> 'unknown' then exposure_once else 0 end) as exposure
    from by_cluster
    group by "day", scheme, member
),

-- Each list has a sum for: slots of all, exposure of all, slots of the labelled, exposure of the labelled.
sizes as (
    select
        "day", scheme, cut,
        [sum(all_slots), sum(all_exposure), sum(slots), sum(exposure)] as n,
        [
            sum(all_slots * all_slots), sum(all_exposure * all_exposure),
            sum(slots * slots), sum(exposure * exposure)
        ] as nn,
        [
            sum(all_slots * all_slots * all_slots), sum(all_exposure * all_exposure * all_exposure),
            sum(slots * slots * slots), sum(exposure * exposure * exposure)
        ] as nnn
    from totals
    group by "day", scheme, cut
    having bool_and(clustered)
),

products as (
    select
        y."day", y.scheme, y.cut, y.group_name,
        [sum(y.slots), sum(y.exposure), sum(y.slots), sum(y.exposure)] as y,
        [
            sum(y.slots * y.slots), sum(y.exposure * y.exposure),
            sum(y.slots * y.slots), sum(y.exposure * y.exposure)
        ] as yy,
        [
            sum(y.slots * n.all_slots), sum(y.exposure * n.all_exposure),
            sum(y.slots * n.slots), sum(y.exposure * n.exposure)
        ] as yn
    from by_cluster as y
    inner join totals as n on n."day" = y."day" and n.scheme = y.scheme and n.member = y.member
    group by y."day", y.scheme, y.cut, y.group_name
)

select
    sizes."day" as "day",
    sizes.scheme as scheme,
    sizes.cut as cut,
    known.group_name as group_name,
    unnest(['visibility', 'exposure', 'visibility', 'exposure']) as measure,
    unnest([true, true, false, false]) as is_own,
    unnest(sizes.n) as n,
    unnest(sizes.nn) as nn,
    unnest(sizes.nnn) as nnn,
    coalesce(unnest(products.y), 0) as y,
    coalesce(unnest(products.yy), 0) as yy,
    coalesce(unnest(products.yn), 0) as yn
from sizes
inner join geofair_groups as known on known.scheme = sizes.scheme
left join products
    on products."day" = sizes."day"
    and products.scheme = sizes.scheme
    and products.cut = sizes.cut
    and products.group_name = known.group_name
