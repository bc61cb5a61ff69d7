-- One row per run of lists, with the number of its top-k slots.
select run as run, count(*) as slots from top_k group by run
