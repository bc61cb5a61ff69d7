-- One row per run, granularity, day, surface, population, scheme, basis and group, with its shares and gaps.
--
--     visibility = slots / all slots          exposure = weighted slots / all weighted slots
--     gap        = the distance from a share to its target range, which for an exact target is share - target
--
-- "All" means every slot on a basis of the user's own (`is_own`), and else the labelled slots.
-- A share within rounding (1e-12) of a limit is on it. The gap is null if the share or the range is.
with shares as (
    select
        runs.run_id, runs.k, totals.run, totals.granularity, totals."day", totals.surface,
        totals.pooled, totals.segment, totals.scheme, ranges.basis, totals.group_name, ranges.is_own,
        -- Another split has other training ratings, so a run from before it has no range on that basis.
        case when outdated.run_id is null or ranges.basis <> 'ratings' then ranges.min_share end as min_share,
        case when outdated.run_id is null or ranges.basis <> 'ratings' then ranges.max_share end as max_share,
        totals.slots / nullif(case when ranges.is_own then totals.all_slots else totals.labelled_slots end, 0)
            as visibility,
        totals.exposure
        / nullif(case when ranges.is_own then totals.all_exposure else totals.labelled_exposure end, 0)
            as exposure,
        totals.clicks / nullif(case when ranges.is_own then totals.all_clicks else totals.labelled_clicks end, 0)
            as click_share,
        (totals.all_slots - totals.labelled_slots) / totals.all_slots as unknown_share
    from geofair_group_totals as totals
    inner join geofair_target_ranges as ranges
        on ranges.pooled = totals.pooled
        and ranges.segment = totals.segment
        and ranges.scheme = totals.scheme
        and ranges.group_name = totals.group_name
    inner join geofair_runs as runs on runs.run = totals.run
    left join geofair_outdated as outdated on outdated.run_id = runs.run_id
    where totals.all_slots > 0
)

select
    shares.run_id as run_id,
    shares.run as run,
    shares.granularity as granularity,
    shares."day" as "day",
    shares.surface as surface,
    shares.pooled as pooled,
    shares.segment as segment,
    shares.scheme as scheme,
    shares.basis as basis,
    shares.group_name as group_name,
    case when shares.min_share = shares.max_share then shares.min_share end as representation,
    shares.visibility as visibility,
    case
        when shares.visibility < shares.min_share - 1e-12 then shares.visibility - shares.min_share
        when shares.visibility > shares.max_share + 1e-12 then shares.visibility - shares.max_share
        when shares.visibility + shares.max_share is not null then 0
    end as disparate_visibility,
    shares.exposure as exposure,
    case
        when shares.exposure < shares.min_share - 1e-12 then shares.exposure - shares.min_share
        when shares.exposure > shares.max_share + 1e-12 then shares.exposure - shares.max_share
        when shares.exposure + shares.max_share is not null then 0
    end as disparate_exposure,
    shares.min_share as min_share,
    shares.max_share as max_share,
    shares.k as k,
    all_groups.coproductions as coproductions,
    shares.unknown_share as unknown_share,
    shares.click_share as click_share,
    shares.is_own as is_own
from shares
inner join geofair_groups as all_groups
    on all_groups.scheme = shares.scheme and all_groups.group_name = shares.group_name
