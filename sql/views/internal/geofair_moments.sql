-- One row per day, series, scheme, group, measure and kind of basis, with the sums over clusters that a margin needs.
--
-- A cluster has y of the group out of n: all its slots on a basis of the user's own, or else its labelled ones.
-- The columns are named for the products that they sum, so `yn` is the sum of y * n.
-- `series` is a hash of the run, surface and segment, since each further key would slow the largest step.
-- Every step keeps the day and the scheme among its keys, so that a filter on them reaches the impressions.
with by_cluster_and_group as (
    select
        "day", scheme, group_name, cluster,
        hash(run, surface, segment) as series,
        sum(traffic * membership) as slots,
        sum(traffic * membership * rank_weight) as exposure,
        sum(traffic * counts_item) as slots_once,
        sum(traffic * counts_item * rank_weight) as exposure_once
    from geofair_margin_observations
    group by "day", scheme, group_name, cluster, series
),

cluster_totals as (
    select
        "day", scheme, series, cluster,
        sum(slots_once) as all_slots,
        sum(exposure_once) as all_exposure,
        sum(case when group_name <> 'unknown' then slots_once else 0 end) as labelled_slots,
        sum(case when group_name <> 'unknown' then exposure_once else 0 end) as labelled_exposure
    from by_cluster_and_group
    group by "day", scheme, series, cluster
),

-- A window would do the same, but it sorts the rows and takes twice as long.
with_cluster_totals as (
    select parts.*, totals.all_slots, totals.all_exposure, totals.labelled_slots, totals.labelled_exposure
    from by_cluster_and_group as parts
    inner join cluster_totals as totals
        on totals."day" = parts."day"
        and totals.scheme = parts.scheme
        and totals.series = parts.series
        and totals.cluster is not distinct from parts.cluster
),

-- A cluster's n is the sum of its groups' parts, so the sums of n, n^2 and n^3 come in parts too.
by_group as (
    select
        "day", scheme, series, group_name,
        bool_and(cluster is not null) as clustered,
        unnest(['visibility', 'visibility', 'exposure', 'exposure']) as measure,
        unnest([true, false, true, false]) as is_own,
        unnest([sum(slots), sum(slots), sum(exposure), sum(exposure)]) as y,
        unnest([
            sum(slots * slots), sum(slots * slots), sum(exposure * exposure), sum(exposure * exposure)
        ]) as yy,
        unnest([
            sum(slots * all_slots), sum(slots * labelled_slots),
            sum(exposure * all_exposure), sum(exposure * labelled_exposure)
        ]) as yn,
        unnest([sum(slots_once), sum(slots_once), sum(exposure_once), sum(exposure_once)]) as n,
        unnest([
            sum(slots_once * all_slots), sum(slots_once * labelled_slots),
            sum(exposure_once * all_exposure), sum(exposure_once * labelled_exposure)
        ]) as nn,
        unnest([
            sum(slots_once * all_slots * all_slots), sum(slots_once * labelled_slots * labelled_slots),
            sum(exposure_once * all_exposure * all_exposure),
            sum(exposure_once * labelled_exposure * labelled_exposure)
        ]) as nnn
    from with_cluster_totals
    group by "day", scheme, series, group_name
)

select
    "day" as "day",
    scheme as scheme,
    series as series,
    group_name as group_name,
    measure as measure,
    is_own as is_own,
    bool_and(clustered) over every_group as clustered,
    y as y,
    yy as yy,
    yn as yn,
    sum(n) over every_group as n,
    sum(nn) over every_group as nn,
    sum(nnn) over every_group as nnn
from by_group
where is_own or group_name <> 'unknown'
window every_group as (partition by "day", scheme, series, measure, is_own)
