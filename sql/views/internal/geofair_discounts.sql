-- One row per rank up to the longest list, with its weight in NDCG: 1 / log2(rank + 1).
select
    cast(ranks.rank as integer) as rank,
    1 / log2(ranks.rank + 1) as weight
from range(1, 1001) as ranks (rank)
