-- Each run had one scheme, and its term for ties did not fall with rank.
select outcomes.*, reranks.scheme, 0 as tie_slope
from geofair_outcomes as outcomes
inner join geofair_reranks as reranks on reranks.run_id = outcomes.run_id
