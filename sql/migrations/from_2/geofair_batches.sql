-- Each row was one impression.
select * exclude ("rows"), "rows" as impressions from geofair_batches
