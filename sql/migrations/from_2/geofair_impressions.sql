-- Each row was one impression, and the files of a batch were not told apart.
select
    * exclude (clicked),
    1 as part_no,
    cast(null as bigint) as impressions,
    cast(clicked as bigint) as clicks
from geofair_impressions
