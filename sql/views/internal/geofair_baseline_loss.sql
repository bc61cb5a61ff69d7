-- One row per run and user whom its baseline has too, with how their list differs from the baseline's.
--
-- `new_items` are not in the baseline's top k, and `old_ranks` has the ranks of those among its candidates.
-- `score_loss` is the fall in the baseline's rank-weighted sum of scores. It is null if the lists differ in length,
-- or the baseline has no score for an item.
-- A baseline without scores has -ln(rank) in their place.
with baselines as (
    select run as base, run_id, k, score_order = 'flat' as by_rank, score_order = 'rising' as is_rising
    from geofair_runs
    where run in (select base from geofair_baselines)
),

-- A child of a baseline whose scores rise may have sorted it by score, and then has other ranks than the baseline's.
pairs as (
    select paired.run, paired.base, paired.is_child and not baselines.is_rising as is_child
    from geofair_baselines as paired
    inner join baselines on baselines.base = paired.base
),

baseline_slots as (
    select
        baselines.base, top_k.user_id, ranks.weight,
        case when baselines.by_rank then -ln(top_k.rank) else top_k.model_score end as score
    from top_k
    inner join baselines on baselines.base = top_k.run
    inner join geofair_weight_by_rank as ranks on ranks.run = top_k.run and ranks.rank = top_k.rank
),

users as (
    select
        base, user_id, count(*) as slots, sum(score * weight) as plain_score, min(score) as lowest_score,
        -- The most by which two sums of the same terms differ, when they are taken in different orders.
        count(*) * pow(2, -52) * sum(abs(score * weight)) as rounding
    from baseline_slots
    group by base, user_id
),

candidates as (
    select run_id, user_no, item_id, rank, model_score from geofair_top
    union all
    select run_id, user_no, item_id, rank, model_score from geofair_deep
),

-- Each slot with its item's rank and score in the baseline. A child has those already, and others look them up.
looked_up as (
    select pairs.run, pairs.base, top_k.user_id, top_k.rank, scored.rank as old_rank, scored.model_score
    from top_k
    inner join pairs on pairs.run = top_k.run and not pairs.is_child
    inner join baselines on baselines.base = pairs.base
    inner join geofair_top as first_rows
        on first_rows.run_id = baselines.run_id and first_rows.user_id = top_k.user_id and first_rows.rank = 1
    left join candidates as scored
        on scored.run_id = first_rows.run_id and scored.user_no = first_rows.user_no
        and scored.item_id = top_k.item_id
    union all
    select pairs.run, pairs.base, top_k.user_id, top_k.rank, top_k.parent_rank, top_k.model_score
    from top_k
    inner join pairs on pairs.run = top_k.run and pairs.is_child
),

listed_slots as (
    select
        listed.run, listed.base, listed.user_id, listed.old_rank, ranks.weight,
        coalesce(listed.old_rank > baselines.k, true) as is_new,
        case when baselines.by_rank then -ln(listed.old_rank) else listed.model_score end as score
    from looked_up as listed
    inner join baselines on baselines.base = listed.base
    left join geofair_weight_by_rank as ranks on ranks.run = listed.base and ranks.rank = listed.rank
),

-- Each list is added up on its own, since a join of the two slot by slot takes three times as long.
sums as (
    select
        run, base, user_id, count(*) as slots, count(score * weight) as scored_slots, sum(score * weight) as score,
        count(case when is_new then 1 end) as new_items,
        array_agg(old_rank) filter (where is_new and old_rank is not null) as old_ranks
    from listed_slots
    group by run, base, user_id
)

select
    sums.run as run,
    sums.user_id as user_id,
    case
        when sums.scored_slots < sums.slots or sums.slots <> users.slots then null
        when abs(users.plain_score - sums.score) <= users.rounding then 0
        else users.plain_score - sums.score
    end * coalesce(traffic.weight, 1) as score_loss,
    users.plain_score * coalesce(traffic.weight, 1) as plain_score,
    users.lowest_score as lowest_plain_score,
    sums.new_items as new_items,
    sums.old_ranks as old_ranks
from sums
inner join users on users.base = sums.base and users.user_id = sums.user_id
left join geofair_weight_by_user as traffic on traffic.run = sums.base and traffic.user_id = sums.user_id
