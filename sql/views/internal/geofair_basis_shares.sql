-- One row per population, scheme, built-in basis and group, with its share of the labelled items or ratings.
--
--     share = the group's amount / the amount of all labelled items, where `amount_once` counts each item once
--
-- The share is null for a population that has none of them.
with bases as (
    select 'items' as basis
    union all
    select 'ratings' as basis where exists (select 1 from ratings)
),

memberships as (
    select
        counts.pooled, counts.segment, profiles.scheme, counts.basis, profiles.group_name,
        profiles.weight, profiles.counts_item,
        sum(counts.amount) as amount,
        sum(counts.explicit_ratings) as explicit_ratings,
        sum(counts.rating_sum) as rating_sum
    from geofair_basis_counts as counts
    inner join geofair_profiles as profiles on profiles.profile_id = counts.profile_id
    group by
        counts.pooled, counts.segment, profiles.scheme, counts.basis, profiles.group_name,
        profiles.weight, profiles.counts_item
    union all
    -- A group without items or ratings must still get a row.
    select
        populations.pooled, populations.segment, all_groups.scheme, bases.basis, all_groups.group_name,
        0 as weight, false as counts_item, 0 as amount, 0 as explicit_ratings, 0 as rating_sum
    from geofair_populations as populations
    cross join geofair_groups as all_groups
    cross join bases
),

by_group as (
    select
        pooled, segment, scheme, basis, group_name,
        cast(sum(cast(amount * weight as decimal(38, 18))) as double) as amount,
        sum(case when counts_item then amount else 0 end) as amount_once,
        sum(rating_sum * weight) / nullif(sum(explicit_ratings * weight), 0) as mean_rating
    from memberships
    where group_name <> 'unknown'
    group by pooled, segment, scheme, basis, group_name
)

select
    pooled as pooled,
    segment as segment,
    scheme as scheme,
    basis as basis,
    group_name as group_name,
    amount / nullif(cast(sum(amount_once) over (partition by pooled, segment, scheme, basis) as double), 0)
        as share,
    amount as amount,
    mean_rating as mean_rating
from by_group
