-- One row per run, granularity, day, surface, population, scheme, basis and group.
-- A gap is the distance from a share to its range. A share within rounding of a limit is on it.
-- Another split has other training ratings, so a run that was stored before it has no range on that basis.
with shares as (
    select
        runs.run_id, runs.k, shown.run, shown.granularity, shown."day", shown.surface, shown.pooled, shown.segment,
        shown.scheme, wanted.basis, shown.group_name, wanted.is_own,
        case when outdated.run_id is null or wanted.basis <> 'ratings' then wanted.min_share end as min_share,
        case when outdated.run_id is null or wanted.basis <> 'ratings' then wanted.max_share end as max_share,
        shown.slots / nullif(case when wanted.is_own then shown.all_slots else shown.labelled_slots end, 0)
            as visibility,
        shown.exposure
        / nullif(case when wanted.is_own then shown.all_exposure else shown.labelled_exposure end, 0)
            as exposure,
        shown.clicks / nullif(case when wanted.is_own then shown.all_clicks else shown.labelled_clicks end, 0)
            as click_share,
        (shown.all_slots - shown.labelled_slots) / shown.all_slots as unknown_share
    from geofair_group_totals as shown
    inner join geofair_target_ranges as wanted
        on wanted.pooled = shown.pooled
        and wanted.segment = shown.segment
        and wanted.scheme = shown.scheme
        and wanted.group_name = shown.group_name
    inner join geofair_runs as runs on runs.run = shown.run
    left join geofair_outdated as outdated on outdated.run_id = runs.run_id
    where shown.all_slots > 0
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
    known.coproductions as coproductions,
    shares.unknown_share as unknown_share,
    shares.click_share as click_share,
    shares.is_own as is_own
from shares
inner join geofair_groups as known on known.scheme = shares.scheme and known.group_name = shares.group_name
