-- One row for a run: its top-k slots, those whose score equals that of the first item left out, those
-- others whose score equals that of another slot, and the first user with a slot of the first kind.
with left_out as (
    select user_no, model_score, true as is_tied from deep_rows where rank = $k + 1
),

shown as (
    select user_no, user_id, model_score, count(*) as slots
    from top_rows
    group by user_no, user_id, model_score
)

select
    sum(slots) as slots,
    coalesce(sum(slots) filter (is_tied), 0) as chosen_by_id,
    coalesce(sum(slots) filter (is_tied is null and slots > 1), 0) as placed_by_id,
    min(user_id) filter (is_tied) as first_user
from shown
left join left_out using (user_no, model_score)
