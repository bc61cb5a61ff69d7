-- One row per item that a table of labels or the catalogue lists.
-- The catalogue is the country table unless one is loaded, and without either, every listed item.
with mentions as (
    select item_id, 3 as precedence from geofair_catalogue
    union all
    select item_id, 2 as precedence from geofair_item_countries
    union all
    select item_id, 1 as precedence from geofair_item_labels
)

select
    item_id,
    max(precedence) = max(max(precedence)) over () as in_catalogue
from mentions
group by item_id
