-- One row per scheme, built-in basis and group, with its share of the labelled items or training ratings.
-- Counts are weighted, so a co-production adds a fraction.
--
--     basis 'items':    representation = the group's items in the catalogue / all labelled items in it
--     basis 'ratings':  representation = training ratings of the group's items / those of all labelled items
--
-- The division is in internal/geofair_basis_shares.sql, and the counts in internal/geofair_basis_counts.sql.
select
    scheme as scheme,
    basis as basis,
    group_name as group_name,
    share as representation,
    max(case when basis = 'items' then amount end) over both_bases as item_count,
    coalesce(max(case when basis = 'ratings' then amount end) over both_bases, 0) as rating_count,
    max(mean_rating) over both_bases as mean_rating
from geofair_basis_shares
where pooled
window both_bases as (partition by scheme, group_name)
