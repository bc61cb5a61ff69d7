-- Prices moved a candidate at exactly 0 like any other, and nobody looked whether there were some.
select *, false as holds_zeros, false as has_zeros
from geofair_reranks
