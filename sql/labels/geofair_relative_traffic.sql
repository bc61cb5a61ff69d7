-- One row per user who has a list, with their weight over the mean of those who have one, or else 1.
-- The sum is taken in decimals, which give the same result in any order.
with users as (
    select users.user_id, given.weight
    from geofair_list_users as users
    left join geofair_given_traffic as given on given.user_id = users.user_id
),

scaled as (
    select users.user_id, users.weight / nullif(largest.weight, 0) as weight
    from users
    cross join (select max(weight) as weight from users) as largest
),

mean as (
    select cast(sum(cast(weight as decimal(38, 24))) as double) / nullif(count(weight), 0) as weight from scaled
)

select
    scaled.user_id,
    scaled.weight is not null as is_given,
    case when mean.weight is not null then coalesce(scaled.weight / mean.weight, 1) end as weight
from scaled
cross join mean
