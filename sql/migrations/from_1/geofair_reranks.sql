-- Each run had one scheme, and gave up the least score. Its majority is the one that it has a price for.
with named as (
    select outcomes.run_id, outcomes.group_name as country, outcomes.group_name
    from geofair_outcomes as outcomes
    inner join geofair_reranks as reranks on reranks.run_id = outcomes.run_id
    where reranks.scheme = 'majority' and outcomes.group_name not in ('rest', 'unknown')
    union
    select reranks.run_id, listed.country, listed.group_name
    from geofair_country_groups as listed
    inner join geofair_reranks as reranks on reranks.scheme = listed.scheme
),

by_run as (
    select run_id, to_json(map(list(country order by country), list(group_name order by country))) as countries
    from named
    group by run_id
)

select
    reranks.* exclude (scheme),
    [reranks.scheme] as schemes,
    case when by_run.run_id is null then '{}' else json_object(reranks.scheme, by_run.countries) end as countries,
    'score' as loss,
    reranks.score_loss as fitted_loss
from geofair_reranks as reranks
left join by_run on by_run.run_id = reranks.run_id
