-- One row per number of hits, with the gain in NDCG of a list that has them all at the top.
select
    rank as hits,
    cast(sum(cast(weight as decimal(18, 16))) over (order by rank asc) as double) as gain
from geofair_discounts
