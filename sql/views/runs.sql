-- One row per run: how it was made, what re-ranking cost, and whether its inputs have changed since.
with moved_targets as (
    select distinct reranks.run_id
    from geofair_reranks as reranks
    inner join geofair_outcomes as outcomes on outcomes.run_id = reranks.run_id
    left join geofair_target_ranges as ranges
        on ranges.scheme = outcomes.scheme
        and ranges.basis = reranks.basis
        and ranges.segment = coalesce(outcomes.segment, '')
        and ranges.group_name = outcomes.group_name
    where outcomes.group_name <> 'unknown'
        and (ranges.min_share is distinct from outcomes.min_share
            or ranges.max_share is distinct from outcomes.max_share)
),

labels as (
    select reranks.run_id, string_agg(today.labels_id, ' ' order by today.scheme) as labels_id
    from geofair_reranks as reranks
    inner join geofair_label_ids as today
        on today.per_segment = reranks.per_segment and list_contains(reranks.schemes, today.scheme)
    group by reranks.run_id
)

select
    made.run as run,
    reranks.parent_run as parent_run,
    made.k as k,
    made.kind as kind,
    nullif(made.users, 0) as users,
    made."rows" as "rows",
    array_to_string(reranks.schemes, ', ') as scheme,
    reranks.basis as basis,
    reranks.per_segment as per_segment,
    reranks.passes as passes,
    reranks.lists_changed as lists_changed,
    reranks.score_loss as score_loss,
    reranks.score_loss / nullif(abs(reranks.plain_score), 0) as relative_score_loss,
    reranks.loss_bound as loss_bound,
    made.options as options,
    made.created_at as created_at,
    made.version as version,
    reranks.run_id is not null and parent.run_id is null as parent_changed,
    reranks.run_id is not null and labels.labels_id is distinct from reranks.labels_id as labels_changed,
    moved_targets.run_id is not null as targets_changed,
    reranks.loss as loss,
    reranks.fitted_loss as fitted_loss,
    outdated.run_id is not null as split_changed
from geofair_runs as made
left join geofair_reranks as reranks on reranks.run_id = made.run_id
left join geofair_runs as parent on parent.run_id = reranks.parent_run_id
left join geofair_outdated as outdated on outdated.run_id = made.run_id
left join labels on labels.run_id = made.run_id
left join moved_targets on moved_targets.run_id = made.run_id
