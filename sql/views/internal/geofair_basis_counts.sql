-- One row per population, built-in basis and profile, with its number of items or of training ratings.
with training as (
    select true as pooled, '' as segment, item_id, rating, is_implicit
    from ratings
    where part = 'train' and is_latest
    union all
    select
        false as pooled,
        coalesce(segments.segment, 'unassigned') as segment,
        ratings.item_id,
        ratings.rating,
        ratings.is_implicit
    from ratings
    left join geofair_segments as segments on segments.user_id = ratings.user_id
    where ratings.part = 'train' and ratings.is_latest
),

catalogue as (
    select true as pooled, '' as segment, profile_id, count(*) as amount
    from geofair_items
    where in_catalogue
    group by profile_id
    union all
    select false as pooled, partitions.segment, sizes.profile_id, sizes.amount
    from geofair_segment_partitions as partitions
    inner join (
        select available.partition_name, items.profile_id, count(*) as amount
        from geofair_availability as available
        inner join geofair_items as items on items.item_id = available.item_id
        group by available.partition_name, items.profile_id
    ) as sizes on sizes.partition_name = partitions.partition_name
)

select
    pooled as pooled,
    segment as segment,
    'items' as basis,
    profile_id as profile_id,
    cast(sum(amount) as bigint) as amount,
    0 as explicit_ratings,
    cast(0 as double) as rating_sum
from catalogue
group by pooled, segment, profile_id
union all
select
    training.pooled as pooled,
    training.segment as segment,
    'ratings' as basis,
    items.profile_id as profile_id,
    count(*) as amount,
    count(case when not training.is_implicit then training.rating end) as explicit_ratings,
    sum(case when not training.is_implicit then training.rating end) as rating_sum
from training
inner join geofair_items as items on items.item_id = training.item_id
group by training.pooled, training.segment, items.profile_id
