-- No load left masked rows out, and every run had the logarithm for rank weights.
select *, null as min_score, 'log' as rank_weights
from geofair_runs
