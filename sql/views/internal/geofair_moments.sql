-- One row per run, day, series, scheme, group, measure and kind of basis, with the sums over clusters that a margin needs.
--
-- A cluster has y of the group out of n: all its slots on a basis of the user's own, or else its labelled ones.
-- The columns are named for the products that they sum, so `yn` is the sum of y * n.
-- `series` is a hash of the surface and segment, and `group_key` one of the group's name, since text would slow the
-- largest step.
-- Every step keeps the run, the day and the scheme among its keys, so that a filter on them reaches the impressions.
with weighed as (
    select
        observed.run, observed."day", observed.cluster,
        hash(observed.surface, observed.segment) as series,
        coalesce(items.profile_id, 0) as profile_id,
        observed.traffic as slots,
        observed.traffic * ranks.weight as exposure
    from geofair_margin_observations as observed
    inner join geofair_weight_by_rank as ranks on ranks.run = observed.run and ranks.rank = observed.rank
    left join geofair_items as items on items.item_id = observed.item_id
),

-- `once` is 1 for just one of an item's groups.
members as (
    select profile_id, scheme, hash(group_name) as group_key, weight, cast(counts_item as double) as once
    from geofair_profiles
),

by_cluster_and_group as (
    select
        run, "day", scheme, series, group_key, cluster,
        sum(slots * weight) as slots,
        sum(exposure * weight) as exposure,
        sum(slots * once) as slots_once,
        sum(exposure * once) as exposure_once
    from weighed
    inner join members using (profile_id)
    group by run, "day", scheme, series, group_key, cluster
),

cluster_totals as (
    select
        run, "day", scheme, series, cluster,
        sum(slots_once) as all_slots,
        sum(exposure_once) as all_exposure,
        sum(case when group_key <> hash('unknown') then slots_once else 0 end) as labelled_slots,
        sum(case when group_key <> hash('unknown') then exposure_once else 0 end) as labelled_exposure
    from by_cluster_and_group
    group by run, "day", scheme, series, cluster
),

-- A window would do the same, but it sorts the rows and takes twice as long.
with_cluster_totals as (
    select parts.*, totals.all_slots, totals.all_exposure, totals.labelled_slots, totals.labelled_exposure
    from by_cluster_and_group as parts
    inner join cluster_totals as totals
        on totals.run = parts.run
        and totals."day" = parts."day"
        and totals.scheme = parts.scheme
        and totals.series = parts.series
        and totals.cluster is not distinct from parts.cluster
),

-- A cluster's n is the sum of its groups' parts, so the sums of n, n^2 and n^3 come in parts too.
by_group as (
    select
        run, "day", scheme, series, group_key,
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
    group by run, "day", scheme, series, group_key
)

select
    run as run,
    "day" as "day",
    scheme as scheme,
    series as series,
    group_key as group_key,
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
where is_own or group_key <> hash('unknown')
window every_group as (partition by run, "day", scheme, series, measure, is_own)
