-- One row per run and user whom its base has too, with the fall in the base's rank-weighted sum of scores.
-- It is null if the lists differ in length, or the base has no score for an item. Without scores, -ln(rank) is one.
with bases as (
    select run as base, run_id, score_order = 'flat' as by_rank
    from geofair_runs
    where run in (select base from geofair_baselines)
),

plain as (
    select
        bases.base, bases.by_rank, top_k.user_id, top_k.rank, top_k.item_id, ranks.weight,
        case when bases.by_rank then -ln(top_k.rank) else top_k.model_score end as score
    from top_k
    inner join bases on bases.base = top_k.run
    inner join geofair_weight_by_rank as ranks on ranks.run = top_k.run and ranks.rank = top_k.rank
),

users as (
    select base, user_id, count(*) as slots, sum(score * weight) as plain_score from plain group by base, user_id
),

candidates as (
    select run_id, user_no, item_id, rank, model_score from geofair_top
    union all
    select run_id, user_no, item_id, rank, model_score from geofair_deep
),

looked_up as (
    select pairs.run, pairs.base, top_k.user_id, top_k.rank, top_k.item_id, held.rank as old_rank, held.model_score
    from top_k
    inner join geofair_baselines as pairs on pairs.run = top_k.run and not pairs.is_child
    inner join bases on bases.base = pairs.base
    inner join geofair_top as firsts
        on firsts.run_id = bases.run_id and firsts.user_id = top_k.user_id and firsts.rank = 1
    left join candidates as held
        on held.run_id = firsts.run_id and held.user_no = firsts.user_no and held.item_id = top_k.item_id
    union all
    select pairs.run, pairs.base, top_k.user_id, top_k.rank, top_k.item_id, top_k.parent_rank, top_k.model_score
    from top_k
    inner join geofair_baselines as pairs on pairs.run = top_k.run and pairs.is_child
),

falls as (
    select
        listed.run,
        listed.base,
        listed.user_id,
        case
            when listed.item_id = plain.item_id then 0
            when plain.by_rank then plain.weight * (plain.score + ln(listed.old_rank))
            else plain.weight * (plain.score - listed.model_score)
        end as fall
    from looked_up as listed
    left join plain on plain.base = listed.base and plain.user_id = listed.user_id and plain.rank = listed.rank
),

sums as (
    select run, base, user_id, count(*) as slots, count(fall) as valued, sum(fall) as loss
    from falls
    group by run, base, user_id
)

select
    sums.run as run,
    sums.user_id as user_id,
    case when sums.valued = sums.slots and sums.slots = users.slots then sums.loss end * coalesce(traffic.weight, 1)
        as score_loss,
    users.plain_score * coalesce(traffic.weight, 1) as plain_score
from sums
inner join users on users.base = sums.base and users.user_id = sums.user_id
left join geofair_weight_by_user as traffic on traffic.run = sums.base and traffic.user_id = sums.user_id
