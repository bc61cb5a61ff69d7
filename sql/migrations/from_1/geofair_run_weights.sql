-- Every run had the logarithm for rank weights.
select runs.run_id, ranks.rank, 1 / log2(ranks.rank + 1) as weight
from geofair_runs as runs
inner join range(1, 1001) as ranks (rank) on ranks.rank <= runs.k
order by runs.run_id, ranks.rank
